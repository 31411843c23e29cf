package nextflow.hasrun

import java.nio.file.Files
import java.nio.file.Path
import java.util.stream.Stream

import groovy.transform.CompileStatic

/**
 * hasrun knows a link inside a directory by its text alone. Nextflow's directories are full of
 * links to other tasks' files, which must count, and come back, by content.
 */
@CompileStatic
class Links {
    /**
     * Splits what is at `path` into real paths, by name, that no link leads out of. A real path
     * for which `keepWhole` holds isn't looked into.
     */
    static Map<String, Path> resolve(String name, Path path, Closure<Boolean> keepWhole = { false }) {
        final Map<String, Path> parts = new TreeMap<>()
        add(name, path, keepWhole, [], parts)
        return parts
    }

    private static void add(String name, Path path, Closure<Boolean> keepWhole, List<Path> above,
                            Map<String, Path> parts) {
        if (!Files.exists(path)) throw new NotShared("'$name' is missing, or a link to nothing")
        final Path real = path.toRealPath()
        if (real in above) throw new NotShared("the link '$name' makes a cycle")
        if (keepWhole(real) || !Files.isDirectory(real) || !hasLinkOut(real)) {
            parts[name] = real
            return
        }
        final List<Path> chain = new ArrayList<>(above)
        chain.add(real)
        for (String child : real.toFile().list()) {
            add(name + '/' + child, real.resolve(child), keepWhole, chain, parts)
        }
    }

    private static boolean hasLinkOut(Path directory) {
        try (Stream<Path> paths = Files.walk(directory)) {
            return paths.anyMatch { Path path -> Files.isSymbolicLink(path) && leadsOut(path, directory) }
        }
    }

    private static boolean leadsOut(Path link, Path directory) {
        final Path target = Files.readSymbolicLink(link)
        return target.absolute || !Files.exists(link) || !link.toRealPath().startsWith(directory) ||
            directory.relativize(link).resolveSibling(target).normalize().startsWith('..')
    }
}
