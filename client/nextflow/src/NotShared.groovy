package nextflow.hasrun

import groovy.transform.InheritConstructors

/** Why a task does without the shared cache. */
@InheritConstructors
class NotShared extends RuntimeException {
}
