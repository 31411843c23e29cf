package nextflow.hasrun

import java.nio.file.FileSystems
import java.nio.file.Files
import java.nio.file.Path
import java.util.concurrent.CompletableFuture
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.ExecutorService
import java.util.concurrent.Executors
import java.util.concurrent.TimeUnit
import java.util.concurrent.TimeoutException

import groovy.json.JsonOutput
import groovy.util.logging.Slf4j
import nextflow.Session
import nextflow.exception.AbortOperationException
import nextflow.file.FileHelper
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskRun
import nextflow.script.ScriptType
import nextflow.util.Duration

/**
 * Takes each task from its lookup to its entry. Thread-safe. Nothing that fails here fails a task.
 *
 * A lookup gives its lease back at once, and the task takes it again when it is submitted. So only
 * tasks that are bound to end hold one, and no more of them than the executor's queue has room for.
 */
@Slf4j
class SharedTasks implements Closeable {
    private static final List<String> SETTINGS = ['refresh', 'wait', 'ignoreEnv']
    private static final int STORING_THREADS = 4
    private static final int MOST_WARNINGS = 10
    // By a task's end, its `begin` is unanswered only if someone else runs it too, or the server is down.
    private static final long LATE_BEGIN_MILLIS = 10_000

    /** A task that wasn't in the cache, over all of its attempts. */
    private static class Miss {
        TaskRun first
        Map step
        Map request
        CompletableFuture<Map> begun
        final Set<Path> directories = []
    }

    private final Session session
    private final Map settings
    private final long waitMillis
    private final Agent agent
    private final Recipes recipes
    private final Map<List, Miss> misses = new ConcurrentHashMap<>()
    private final Map<Path, CompletableFuture<Void>> unsettled = new ConcurrentHashMap<>()
    private final Map<String, Integer> repeats = new ConcurrentHashMap<>()
    private final Map<String, Integer> counts = new ConcurrentHashMap<>(restored: 0, stored: 0, 'not stored': 0)
    private final Set<String> warnings = ConcurrentHashMap.newKeySet()
    private final ExecutorService storing = Executors.newFixedThreadPool(STORING_THREADS)
    private final ThreadLocal<TaskRun> lastAsked = new ThreadLocal<>()

    SharedTasks(Session session) {
        this.session = session
        settings = session.config.hasrun as Map ?: [:]
        (settings.keySet() - SETTINGS).each {
            throw new AbortOperationException("Unknown setting hasrun.$it; there are ${SETTINGS.join(', ')}")
        }
        waitMillis = Duration.of(settings.getOrDefault('wait', '1m') as String).toMillis()
        agent = new Agent(Recipes.agentVariables(session))
        recipes = new Recipes(agent, session, [settings.ignoreEnv ?: []].flatten()*.toString())
    }

    /** On a hit, makes `directory` and returns the attempt that the result is of. Else returns null. */
    TaskRun restore(TaskRun task, Path directory) {
        // Nextflow asks again if it can't use an entry, and would do so for ever.
        if (lastAsked.get().is(task)) return null
        lastAsked.set(task)
        try {
            awaitInputs(task)
            if (task.type != ScriptType.SCRIPTLET || !task.processor.cacheable || task.config.storeDir) return null
            // With -bucket-dir, only some tasks are in a bucket.
            if (directory.fileSystem != FileSystems.default) throw new NotShared("its directory isn't on a file system")
            final Map step = recipes.stepOf(task)
            final miss = new Miss(first: task, step: step, request: beginRequest(task, step))
            misses[keyOf(task)] = miss
            final TaskRun attempt = miss.request.step.refresh ? null : lookUp(miss, directory)
            if (attempt == null) return null
            misses.remove(keyOf(task))
            count('restored')
            return attempt
        } catch (Exception error) {
            warn(task, error)
            if (!misses.containsKey(keyOf(task))) count('not stored')
            return null
        }
    }

    void submitted(TaskRun task) {
        final Miss miss = misses[keyOf(task)]
        if (miss == null) return
        synchronized (miss) {
            // A quick task's end can be announced before its submission.
            if (!miss.directories.add(task.workDir)) return
            unsettled[task.workDir] = new CompletableFuture<Void>()
            miss.begun = miss.begun ?: agent.send(miss.request)
        }
    }

    void ended(TaskRun task) {
        submitted(task)
        final Miss miss = misses[keyOf(task)]
        if (miss == null) return
        // It stays open for the retry, which may have been submitted already.
        if (task.errorAction == ErrorStrategy.RETRY && !task.canBind) {
            settle(task)
            return
        }
        misses.remove(keyOf(task))
        if (!task.canBind || !task.isSuccess() || task.aborted) {
            agent.abandon(miss.begun)
            settle(task)
            return
        }
        storing.execute {
            try {
                store(miss, task)
            } catch (Exception error) {
                agent.abandon(miss.begun)
                count('not stored')
                warn(task, error)
            } finally {
                settle(task)
            }
        }
    }

    /** Waits until finished tasks are stored. */
    @Override
    void close() {
        storing.shutdown()
        storing.awaitTermination(Long.MAX_VALUE, TimeUnit.SECONDS)
        unsettled.values()*.complete(null)
        agent.send(op: 'traffic').thenAccept { Map traffic ->
            log.debug "hasrun: ${traffic.findAll { it.key.startsWith('bytes_') }}"
        }
        agent.close()
        log.info "hasrun: ${['restored', 'stored', 'not stored'].collect { "${counts[it]} $it" }.join(', ')}"
    }

    private Map beginRequest(TaskRun task, Map step) {
        final String process = task.processor.name
        // A process that runs the same task twice wants two samples of something random.
        final int repeat = repeats.merge(JsonOutput.toJson([process, step]).sha256(), 1, Integer::sum)
        final Object refresh = settings.refresh
        return [op: 'begin', step: step + [
            recipe: step.recipe + [['repeat', '', repeat.toString()]],
            label: process.takeRight(200),
            summary: "nextflow: $task.name".take(200).toString(),
            refresh: refresh instanceof CharSequence ? process ==~ refresh : refresh as boolean,
        ]]
    }

    private TaskRun lookUp(Miss miss, Path directory) {
        final CompletableFuture<Map> begun = agent.send(miss.request)
        log.debug "hasrun: looking up $miss.first.name"
        Map reply
        try {
            reply = Agent.await(begun, Math.max(waitMillis, LATE_BEGIN_MILLIS))
        } catch (TimeoutException ignored) {
            agent.abandon(begun)
            log.info "hasrun: no longer waiting for someone else's run of $miss.first.name"
            return null
        }
        reply.notices?.each { String notice -> if (warnings.add(notice)) log.warn "hasrun: $notice" }
        if (reply.outcome != 'hit') {
            agent.ask(op: 'abandon', call: reply.call)
            return null
        }
        Files.createDirectories(directory.parent)
        Files.createDirectory(directory)
        TaskRun attempt = null
        try {
            attempt = attemptThatRan(miss.first, TaskFiles.restore(agent, reply, miss.first, directory))
            log.debug "hasrun: $miss.first.name is $reply.entry.fingerprint, run by $reply.entry.user"
            return attempt
        } finally {
            if (attempt == null) FileHelper.deletePath(directory)
        }
    }

    /** A retry's result is kept under the first attempt's recipe. It serves only those whose retry is the same. */
    private TaskRun attemptThatRan(TaskRun first, Map retry) {
        if (retry == null) return first
        final TaskRun copy = first.clone()
        copy.config.attempt = retry.attempt
        copy.resolve(first.body)
        if (digestOf(recipes.stepOf(copy)) == retry.recipe) return copy
        throw new NotShared('the stored result is of a retry with another script; hasrun.refresh replaces it')
    }

    private void store(Miss miss, TaskRun task) {
        Map reply
        try {
            reply = Agent.await(miss.begun, LATE_BEGIN_MILLIS)
        } catch (TimeoutException ignored) {
            throw new NotShared('someone else is running the same task')
        }
        // Someone else was quicker.
        if (reply.outcome == 'hit') return
        final List modes = task.config.publishDir*.mode + session.config.navigate('workflow.output.mode')
        if (modes.any { it.toString().equalsIgnoreCase('move') }) {
            throw new NotShared("its outputs are published with mode 'move', before they can be read; use 'link'")
        }
        if (recipes.stepOf(miss.first) != miss.step) {
            throw new NotShared('an input, or a path that its script names, changed while it ran')
        }
        final Map finished = TaskFiles.store(agent, reply.call, task, retryNote(miss, task))
        if (finished.outcome != 'stored') throw new NotShared(finished.reason as String)
        log.debug "hasrun: stored $task.name as $finished.entry.fingerprint"
        count('stored')
    }

    private Map retryNote(Miss miss, TaskRun task) {
        final Map step = task.is(miss.first) ? miss.step : recipes.stepOf(task)
        if (step == miss.step) return null
        if (['programs', 'mentions', 'variables'].any { !miss.step[it].containsAll(step[it]) }) {
            throw new NotShared("its retry names programs, files or variables that the first attempt didn't")
        }
        return [attempt: task.config.attempt, recipe: digestOf(step)]
    }

    /** Nextflow hands outputs on before we hear of them. The next task could change them while they are read. */
    private void awaitInputs(TaskRun task) {
        for (Path input : task.inputFilesMap.values()) {
            for (Path above = input; above != null; above = above.parent) unsettled[above]?.get()
        }
    }

    private void settle(TaskRun task) {
        unsettled.remove(task.workDir)?.complete(null)
    }

    private void count(String outcome) {
        counts.merge(outcome, 1, Integer::sum)
    }

    private void warn(TaskRun task, Exception error) {
        final String reason = error instanceof NotShared ? error.message : error.toString()
        final String line = "hasrun: $task.name does without the shared cache: $reason"
        if (warnings.size() < MOST_WARNINGS && warnings.add(reason)) log.warn line
        else log.debug line
        if (!(error instanceof NotShared)) log.debug('hasrun: the cause', error)
    }

    /** The same for all attempts. */
    private static List keyOf(TaskRun task) {
        return [task.processor.id, task.index]
    }

    private static String digestOf(Map step) {
        return JsonOutput.toJson(step.recipe).sha256()
    }
}
