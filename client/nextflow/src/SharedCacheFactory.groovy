package nextflow.hasrun

import java.nio.file.FileSystems
import java.nio.file.Path

import groovy.util.logging.Slf4j
import nextflow.Global
import nextflow.Session
import nextflow.cache.CacheDB
import nextflow.cache.CacheFactory
import nextflow.plugin.Plugins
import nextflow.plugin.Priority

/** Puts the shared cache behind whichever one Nextflow would have used. */
@Slf4j
@Priority(-100)
class SharedCacheFactory extends CacheFactory {
    @Override
    protected CacheDB newInstance(UUID uniqueId, String runName, Path home) {
        final usual = Plugins.getPriorityExtensions(CacheFactory).find { !(it instanceof SharedCacheFactory) }
        final CacheDB own = usual.newInstance(uniqueId, runName, home)
        final session = Global.session as Session
        // A session asks again when it cleans up, only to read.
        if (session == null || session.cache != null) return own
        if (session.workDir.fileSystem != FileSystems.default) {
            log.warn "hasrun: the shared cache is off, since the work directory isn't on a file system"
            return own
        }
        return new SharedCacheDB(own.@store, session)
    }
}
