// What the descriptors that a command would inherit mean for caching it.
#ifndef HASRUN_CLIENT_SRC_COMMAND_DESCRIPTORS_H_
#define HASRUN_CLIENT_SRC_COMMAND_DESCRIPTORS_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "client/src/base/environment.h"
#include "client/src/step/declared_outputs.h"

namespace hasrun {

// Why data could pass to or from the command unseen, through an inherited
// descriptor or a FIFO among its arguments; "" if it can't.
std::string FindSideChannel(absl::Span<const std::string> arguments,
                            const Variables& variables);

// The files that standard output and error are redirected to.
std::vector<KeptPath> RedirectedFiles();

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_DESCRIPTORS_H_
