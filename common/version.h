#ifndef HASRUN_COMMON_VERSION_H_
#define HASRUN_COMMON_VERSION_H_

namespace hasrun {

// The release's number, such as "0.1.0".
const char* Version();

}  // namespace hasrun

#endif  // HASRUN_COMMON_VERSION_H_
