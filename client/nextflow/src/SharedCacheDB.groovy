package nextflow.hasrun

import java.nio.file.Files
import java.nio.file.Path
import java.util.concurrent.ConcurrentHashMap

import com.google.common.hash.HashCode
import nextflow.Session
import nextflow.cache.CacheDB
import nextflow.cache.CacheStore
import nextflow.file.FileHelper
import nextflow.processor.TaskEntry
import nextflow.processor.TaskHandler
import nextflow.processor.TaskProcessor
import nextflow.processor.TaskRun
import nextflow.trace.TraceRecord
import nextflow.util.KryoHelper

/** Nextflow's record of a run, which also passes off shared results as tasks to resume. */
class SharedCacheDB extends CacheDB {
    private final CacheStore records
    private final boolean resumed
    private final SharedTasks tasks
    private final Set<HashCode> claimed = ConcurrentHashMap.newKeySet()

    SharedCacheDB(CacheStore records, Session session) {
        super(records)
        this.records = records
        this.resumed = session.resumeMode
        this.tasks = new SharedTasks(session)
        // Nextflow accepts entries only in this mode, and ignores -resume in a new project.
        // It starts once the script is read, or collectFile would reuse its files too.
        session.addIgniter { session.resumeMode = true }
    }

    @Override
    TaskEntry getTaskEntry(HashCode hash, TaskProcessor processor) {
        final TaskEntry own = super.getTaskEntry(hash, processor)
        // There is none for a retry, for which Nextflow wouldn't accept an entry.
        final TaskRun task = processor == null ? null : processor.@currentTask.get()
        if (task == null) return own
        // Twin tasks have one hash, and would both find its directory free while they are looked up.
        if (!claimed.add(hash)) return taken()
        if (resumed && own != null && Files.exists(FileHelper.asPath(own.trace.workDir))) return own
        final Path directory = task.getWorkDirFor(hash)
        // Nextflow passes over a directory that is taken, and asks again.
        if (Files.exists(directory)) return null
        final TaskRun restored = tasks.restore(task, directory)
        if (restored == null) return null
        overwriteWhenPublishing(task)
        return record(hash, new TaskEntry(traceOf(restored, hash, directory), restored.context.clone()), task)
    }

    @Override
    void putIndexAsync(TaskHandler handler) {
        super.putIndexAsync(handler)
        tasks.submitted(handler.task)
    }

    @Override
    void putTaskAsync(TaskHandler handler, TraceRecord trace) {
        tasks.ended(handler.task)
        super.putTaskAsync(handler, trace)
    }

    @Override
    void close() {
        tasks.close()
        super.close()
    }

    /** An unfinished task in a directory that exists, which sends Nextflow on to its next hash. */
    private static TaskEntry taken() {
        final trace = new TraceRecord()
        trace.put('workdir', '/')
        return new TaskEntry(trace, null)
    }

    /** Nextflow assumes that a cached task was published before, and would keep another variant's files. */
    private static void overwriteWhenPublishing(TaskRun task) {
        final List<Map> targets = task.config.getTarget().publishDir as List<Map>
        if (!targets) return
        final List<Map> changed = targets.getClass().getConstructor().newInstance()
        targets.each { Map target -> changed.add(target.overwrite == null ? target + [overwrite: true] : target) }
        task.config.put('publishDir', changed)
    }

    private static TraceRecord traceOf(TaskRun task, HashCode hash, Path directory) {
        final trace = new TraceRecord()
        [
            status: 'COMPLETED', exit: 0, task_id: task.id, name: task.name, process: task.processor.name,
            hash: hash.toString().with { "${it[0..1]}/${it[2..7]}".toString() }, workdir: directory.toString(),
            tag: task.config.tag?.toString(), attempt: task.config.attempt, cpus: task.config.cpus,
            container: task.container, script: task.script,
        ].each { String name, Object value -> trace.put(name, value) }
        return trace
    }

    /** For -resume, `nextflow log` and `nextflow clean`. Nextflow counts the first reference itself. */
    private TaskEntry record(HashCode hash, TaskEntry entry, TaskRun task) {
        final byte[] context = task.hasCacheableValues() ? entry.context.serialize() : null
        records.putEntry(hash, KryoHelper.serialize([entry.trace.serialize(), context, 0]))
        return entry
    }
}
