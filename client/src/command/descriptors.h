// What the descriptors that a command would inherit mean for caching it.
#ifndef HASRUN_CLIENT_SRC_COMMAND_DESCRIPTORS_H_
#define HASRUN_CLIENT_SRC_COMMAND_DESCRIPTORS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "client/src/base/environment.h"
#include "client/src/step/declared_outputs.h"
#include "common/files.h"

namespace hasrun {

// Why data is meant to pass to or from the command unseen, through an inherited
// descriptor or a FIFO among its arguments; "" if it isn't.
std::string FindSideChannel(absl::Span<const std::string> arguments,
                            const Variables& variables);

// Terminals, editors and job runners leak descriptors to all that they start.
// One that no shell could name and nobody tells the command of is no reason to
// skip the cache, unless the run shows that it was used.
class StrayDescriptors {
 public:
  // Before the run.
  explicit StrayDescriptors(const Variables& variables);
  // After it: why the result can't be stored, or "".
  std::string FindUse() const;

 private:
  Descriptor events_;
  // By inotify's number for the watch.
  std::map<int, int> watched_;
};

// The files that standard output and error are redirected to.
std::vector<KeptPath> RedirectedFiles();

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_DESCRIPTORS_H_
