package nextflow.hasrun

import java.nio.file.FileSystems
import java.nio.file.Path
import java.util.regex.Pattern

/** Gathers the fields of a recipe. */
class Step {
    private final Agent agent
    private final List<List<String>> fields = []
    private final Map<List<String>, Path> files = [:]

    /** All text that the task may run, to be searched for what it names. */
    final StringBuilder scripts = new StringBuilder()

    Step(Agent agent) {
        this.agent = agent
    }

    /** Checkouts at different places share results. The agent keeps one that spells the place out to that place. */
    static String relocate(String text, List<String> workspace) {
        return workspace.inject(text) { String result, String root ->
            result.replaceAll(/(?<![\w.\/-])/ + Pattern.quote(root) + /(?=[\/\s'":;)]|$)/, '<workspace>')
        }
    }

    /** Null adds nothing. */
    void add(String kind, String name, Object value) {
        if (value != null) fields.add([kind, name, relocate(value.toString(), agent.workspace)])
    }

    void addScript(String kind, String name, Object text) {
        add(kind, name, text)
        if (text != null) scripts.append(text.toString()).append('\n')
    }

    void addFile(String kind, String name, Path path) {
        if (path.fileSystem != FileSystems.default) throw new NotShared("its $kind '$name' isn't a local file")
        Links.resolve(name, path).each { String part, Path real -> files.put([kind, part], real) }
    }

    List<List<String>> recipe() {
        final List<Map> hashed = agent.ask(op: 'hash', paths: files.values()*.toString()).outputs
        return fields + [files.keySet().toList(), hashed].transpose().collect { List<String> key, Map file ->
            key + "$file.kind $file.digest".toString()
        }
    }
}
