package nextflow.hasrun

import java.nio.file.Path
import java.util.concurrent.TimeUnit

import nextflow.processor.TaskRun

/** Adds to a step the container or the environments that its task runs in. */
class Software {
    static void addContainer(TaskRun task, Step step) {
        final engine = task.containerConfig
        final String image = task.container
        // Singularity's is a file by now, but the name that it was pulled by says enough.
        final String digest = "${task.config.container} $image".find(/@sha256:[0-9a-f]{64}/)
        if (digest) step.add('container', 'image', digest)
        else if (new File(image).isFile()) step.addFile('container', 'image', Path.of(image))
        else step.add('container', 'image', localImageId(task, engine.engine, image))
        step.addScript('container', 'options', task.config.containerOptions)
        step.addScript('container', 'run options', engine.runOptions)
        step.addScript('container', 'variables', engine.envWhitelist?.join(' '))
    }

    static void addEnvironments(TaskRun task, Step step) {
        step.add('module', '', task.config.module?.join(' '))
        if (task.spackEnv != null) {
            addSpec('spack', task.config.spack as String, step)
            step.add('spack', 'architecture', task.config.architecture?.spackArch)
        }
        final Path prefix = task.condaEnv
        if (prefix == null) return
        addSpec('conda', task.config.conda as String, step)
        // A loose spec is solved differently from month to month.
        step.add('conda', 'packages', installedPackages(prefix.toFile()).join(' '))
    }

    private static void addSpec(String kind, String spec, Step step) {
        final file = new File(spec)
        if (spec ==~ /.*\.(ya?ml|txt|lock)/ && file.isFile()) step.addFile(kind, 'spec', file.toPath())
        else step.add(kind, 'spec', spec)
    }

    private static List<String> installedPackages(File prefix) {
        final List<File> byPip = new File(prefix, 'lib').listFiles().findAll { it.name.startsWith('python') }
        return ([new File(prefix, 'conda-meta')] + byPip.collect { new File(it, 'site-packages') })
            .collectMany { File directory -> directory.list().findAll { it ==~ /.*\.(json|dist-info)/ } }
            .unique().sort()
    }

    /** A tag can move, and on another host it may name another image. */
    private static String localImageId(TaskRun task, String engine, String image) {
        if (task.processor.executor.name == 'local' && engine in ['docker', 'podman']) {
            final Process inspect = new ProcessBuilder(engine, 'image', 'inspect', '--format', '{{.Id}}', image)
                .redirectError(ProcessBuilder.Redirect.DISCARD).start()
            if (!inspect.waitFor(30, TimeUnit.SECONDS)) inspect.destroy()
            else if (inspect.exitValue() == 0) return inspect.text.trim()
        }
        throw new NotShared("the digest of the image '$image' isn't known here; write it as NAME@sha256:DIGEST")
    }
}
