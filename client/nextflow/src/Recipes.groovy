package nextflow.hasrun

import java.nio.file.Path
import java.util.regex.Matcher
import java.util.regex.Pattern

import nextflow.Session
import nextflow.processor.TaskRun
import nextflow.script.params.FileInParam
import nextflow.script.params.FileOutParam
import nextflow.script.params.StdInParam

/** Says what a task's result depends on: never its name, its run, or where its files are. */
class Recipes {
    // The agent gets the `env` scope under this prefix, to keep its credentials out of the cache.
    private static final String CONFIGURED = 'NEXTFLOW_ENV_'
    private static final Pattern LOCALE = ~/LANG|LANGUAGE|TZ|LC_(?!TERMINAL).*/
    private static final Pattern INCIDENTAL = ~/_|PATH|PWD|OLDPWD|SHLVL|TMPDIR|NXF_.*/
    private static final Pattern IN_IMAGE = ~/\/(usr|s?bin|lib|lib64|etc)(\/.*)?/
    private static final long LARGEST_SCRIPT_BYTES = 1 << 20

    private final Agent agent
    private final Map<String, String> configured
    private final List<String> ignored

    Recipes(Agent agent, Session session, List<String> ignoredVariables) {
        this.agent = agent
        this.configured = configuredVariables(session)
        this.ignored = ignoredVariables
    }

    /** What the agent must be started with. */
    static Map<String, String> agentVariables(Session session) {
        final List<String> places = [Path.of('').toAbsolutePath().toString()]
        return configuredVariables(session).collectEntries { String name, String value ->
            [CONFIGURED + name, Step.relocate(value, places)]
        }
    }

    /** The `step` of a `begin`. It is the same again as long as no input changes. */
    Map stepOf(TaskRun task) {
        if (task.config.secret) throw new NotShared("it uses a secret, which hasrun can't keep out of its result")
        final step = new Step(agent)
        step.add('function', '', 'nextflow task 1')
        step.addScript('script', '', task.script)
        step.addScript('script', 'shell', task.config.shell?.join(' '))
        step.addScript('script', 'before', task.config.beforeScript)
        step.addScript('script', 'after', task.config.afterScript)
        addInputs(task, step)
        addOutputs(task, step)
        configured.each { String name, String value -> if (name != 'PATH') step.scripts.append(value).append('\n') }
        final boolean contained = task.containerEnabled
        if (contained) Software.addContainer(task, step)
        Software.addEnvironments(task, step)
        addOwnPrograms(task, step)

        final String text = step.scripts.toString()
        final Set<String> words = new TreeSet<>(text.findAll(/[\w.+-]+/))
        final Map<String, String> variables = (System.getenv() + configured).findAll { !(it.key ==~ INCIDENTAL) }
        return [
            recipe: step.recipe(),
            programs: contained || task.condaEnv != null ? [] : programsAmong(words),
            mentions: pathsIn(expand(text, variables)).findAll { !(contained && it ==~ IN_IMAGE) },
            variables: variablesIn(text, contained),
        ]
    }

    private static Map<String, String> configuredVariables(Session session) {
        return (session.config.env as Map ?: [:]).collectEntries { name, value -> [name as String, "$value" as String] }
    }

    private static void addInputs(TaskRun task, Step step) {
        task.inputFilesMap.sort().each { String name, Path path -> step.addFile('input', name, path) }
        task.inputEnvironment.each { String name, String value -> step.addScript('env', name, value ?: '') }
        // A value counts even if the script doesn't use it: it may tell replicates apart.
        task.inputs.eachWithIndex { param, value, int position ->
            if (param instanceof StdInParam && value instanceof Path) step.addFile('input', '<stdin>', value)
            else if (!(param instanceof FileInParam)) step.add(param.class.simpleName, "$position", "$value")
        }
        step.add('staging', '', task.config.stageInMode)
    }

    /** Only what is declared is stored, so the declarations count. Nextflow works out `val` outputs anew. */
    private static void addOutputs(TaskRun task, Step step) {
        task.getOutputsByType(FileOutParam).keySet().eachWithIndex { FileOutParam param, int position ->
            final List options = [param.glob, param.hidden, param.includeInputs, param.followLinks,
                                  param.type, param.maxDepth, param.optional, param.arity]
            final List<String> patterns = param.getFilePatterns(task.context, task.workDir)
            step.add('files', "$position", "${patterns.inspect()} $options")
        }
        task.outputEnvNames.unique(false).each { step.add('env output', it, '') }
        task.outputEvals.each { String name, String command -> step.addScript('eval output', name, command) }
    }

    /** Scripts in bin/ call and import each other, so one that is named brings in all. */
    private static void addOwnPrograms(TaskRun task, Step step) {
        final List<Path> directories = task.processor.binDirs
        final List<File> unread = directories.collectMany { it.toFile().listFiles().findAll { it.isFile() } }
        final int count = unread.size()
        while (true) {
            final File named = unread.find { step.scripts =~ /(?<![\w.-])${Pattern.quote(it.name)}(?![\w-])/ }
            if (named == null) break
            unread.remove(named)
            if (named.length() <= LARGEST_SCRIPT_BYTES) step.scripts.append(named.text).append('\n')
        }
        if (unread.size() == count) return
        directories.eachWithIndex { Path directory, int position ->
            // Python writes its byte code there while the task runs.
            (directory.toFile().list().toList() - '__pycache__').sort().each { String name ->
                step.addFile('bin', "$position/$name", directory.resolve(name))
            }
        }
    }

    private List<String> programsAmong(Set<String> words) {
        final List<String> directories = expand(configured.PATH ?: '$PATH', System.getenv()).tokenize(':')
        return words.findResults { String word ->
            directories.findResult { String directory ->
                final file = new File(directory, word)
                file.absolute && file.isFile() && file.canExecute() ? file.path : null
            }
        }.toList()
    }

    /** Absolute paths that exist, bare or in quotes. Relative ones are in the task's directory. */
    private static List<String> pathsIn(String text) {
        final List<String> bare = text.findAll(/(?<![\w.\/})*])\/[^\s'"`;:,|&<>(){}$\\]+/)
        final List<String> quoted = text.findAll(/(?<=['"])\/[^'"\n]+(?=['"])/)
        return (bare + quoted).collect { it.replaceFirst(/\/[^\/]*[*?\[].*/, '') }.toSet()
            .findAll { it && !it.startsWith('//') && new File(it).exists() }.sort()
    }

    private List<String> variablesIn(String text, boolean contained) {
        final Set<String> names = text.findAll(/\w+/).toSet()
        final Collection<String> inherited = System.getenv().keySet().findAll { String name ->
            name ==~ LOCALE ? !contained : name in names && !(name ==~ INCIDENTAL) && !configured.containsKey(name)
        }
        return ((inherited - ignored) + (configured.keySet() - ignored).collect { CONFIGURED + it }).sort()
    }

    private static String expand(String text, Map<String, String> variables) {
        return text.replaceAll(/(?<![\w\/])~(?=\/)/, Matcher.quoteReplacement('$HOME'))
            .replaceAll(/\$\{(\w+)\}|\$(\w+)/) { String all, String braced, String bare ->
                variables.getOrDefault(braced ?: bare, all)
            }
    }
}
