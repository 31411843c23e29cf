#include "common/version.h"

namespace hasrun {

const char* Version() { return HASRUN_VERSION; }

}  // namespace hasrun
