// Nextflow shows the messages of its own packages only.
package nextflow.hasrun

import nextflow.plugin.BasePlugin
import org.pf4j.PluginWrapper

/** What Nextflow loads. The work starts in SharedCacheFactory. */
class HasrunPlugin extends BasePlugin {
    HasrunPlugin(PluginWrapper wrapper) {
        super(wrapper)
    }
}
