package nextflow.hasrun

import java.nio.file.Files
import java.nio.file.LinkOption
import java.nio.file.Path
import java.util.regex.Pattern

import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import nextflow.processor.TaskRun
import nextflow.script.params.FileOutParam

/**
 * Moves a task's directory into and out of an entry. The entry has the declared outputs, the
 * streams, and notes: `links`, the outputs that are really inputs, and `retry`.
 */
class TaskFiles {
    private static final String NOTES = '.command.hasrun'
    private static final Pattern URL_PASSWORD = ~/:\/\/[^\s\/:@]*:[^\s\/@]+@/
    private static final int CHUNK_BYTES = 4 << 20

    /** Ends an open call with the task's result, and returns the agent's reply. */
    static Map store(Agent agent, Object call, TaskRun task, Map retry) {
        final Map<String, String> files = [:]
        final Map<String, List<String>> links = [:]
        final Map<Path, String> inputs = task.inputFilesMap.collectEntries { name, path -> [path.toRealPath(), name] }
        for (String output : outputNames(task)) {
            Links.resolve(output, task.workDir.resolve(output)) { findAtOrAbove(it, inputs.keySet()) != null }
                .each { String name, Path real ->
                    final Path input = findAtOrAbove(real, inputs.keySet())
                    if (input == null) files[name] = real.toString()
                    else links[name] = [inputs[input], input.relativize(real).toString()]
                }
        }
        Files.writeString(task.workDir.resolve(NOTES), JsonOutput.toJson(links: links, retry: retry))
        for (String name : [NOTES, TaskRun.CMD_ERRFILE, TaskRun.CMD_ENV]) {
            if (Files.exists(task.workDir.resolve(name))) files[name] = task.workDir.resolve(name).toString()
        }
        // The agent looks for these in a call's value, which is the standard output, but not in files.
        if (files[TaskRun.CMD_ERRFILE]) new File(files[TaskRun.CMD_ERRFILE]).eachLine { String line ->
            if (line =~ URL_PASSWORD) throw new NotShared("its standard error holds a URL's password")
        }
        Files.newInputStream(task.workDir.resolve(TaskRun.CMD_OUTFILE)).withCloseable { InputStream stream ->
            for (byte[] chunk = stream.readNBytes(CHUNK_BYTES); chunk.length > 0; chunk = stream.readNBytes(CHUNK_BYTES)) {
                agent.ask([op: 'append', call: call, value: [at: 0, size: chunk.length]], chunk)
            }
        }
        return agent.ask(op: 'finish', call: call, files: files, own_directories: [task.workDir.toString()])
    }

    /** Fills an empty directory from the reply to a `begin` that hit, and returns the note on a retry, if any. */
    static Map restore(Agent agent, Map hit, TaskRun task, Path directory) {
        agent.ask(op: 'restore', items: [[fingerprint: hit.entry.fingerprint, directory: directory.toString()]])
        final notes = new JsonSlurper().parse(directory.resolve(NOTES).toFile(), 'UTF-8') as Map
        final Map<String, Path> inputs = task.inputFilesMap
        notes.links.each { String name, List<String> target ->
            Files.createSymbolicLink(newFile(directory, name), inputs[target[0]].resolve(target[1]))
        }
        final Path stdout = newFile(directory, TaskRun.CMD_OUTFILE)
        if (hit.value != null) Files.write(stdout, hit.data as byte[])
        else agent.ask(op: 'read', digests: [hit.entry.stdout], into: stdout.toString())
        Files.writeString(newFile(directory, TaskRun.CMD_SCRIPT), task.script)
        // Last, since it tells Nextflow that the directory is complete.
        Files.writeString(newFile(directory, TaskRun.CMD_EXIT), '0')
        return notes.retry as Map
    }

    /** The outermost of the paths that Nextflow collected. */
    private static List<String> outputNames(TaskRun task) {
        final Set<Path> paths = task.getOutputsByType(FileOutParam).values()
            .collectMany { it instanceof Path ? List.of(it) : it ?: [] }*.normalize().toSet()
        return paths.findAll { findAtOrAbove(it.parent, paths) == null }.collect { Path path ->
            if (!path.parent.startsWith(task.workDir)) throw new NotShared("an output isn't inside its directory")
            task.workDir.relativize(path).toString()
        }
    }

    private static Path findAtOrAbove(Path path, Set<Path> among) {
        Path above = path
        while (above != null && !among.contains(above)) above = above.parent
        return above
    }

    /** Someone else wrote the entry: no name or link in it may lead a write out of the directory. */
    private static Path newFile(Path directory, String name) {
        final Path path = directory.resolve(name).normalize()
        if (!path.parent.startsWith(directory)) throw new NotShared("its entry names the file '$name'")
        for (Path above = path.parent; above != directory; above = above.parent) {
            if (Files.isSymbolicLink(above)) throw new NotShared("its entry has '$name' below a link")
        }
        Files.createDirectories(path.parent)
        if (Files.exists(path, LinkOption.NOFOLLOW_LINKS)) Files.delete(path)
        return path
    }
}
