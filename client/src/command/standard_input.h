#ifndef HASRUN_CLIENT_SRC_COMMAND_STANDARD_INPUT_H_
#define HASRUN_CLIENT_SRC_COMMAND_STANDARD_INPUT_H_

#include <optional>

#include "absl/status/statusor.h"
#include "client/src/staging/session.h"
#include "client/src/step/declared_keying.h"
#include "common/files.h"

namespace hasrun {

// What a command gets as its standard input, in place of this process's.
class CommandInput {
 public:
  // Reads this process's to its end, as an input of the step.
  static absl::StatusOr<CommandInput> Declared(Session& session);

  // Leaves this process's unread. A terminal or /dev/null counts as empty. In
  // place of anything else the command gets one byte, whose loss shows that it
  // read: given nothing, many programs would succeed with an empty result.
  static absl::StatusOr<CommandInput> Undeclared();

  int fd() const { return descriptor_.get(); }
  StandardInput kind() const { return kind_; }
  // Set if declared.
  const std::optional<Digest>& digest() const { return digest_; }

  // After the run. InvalidArgument: it read what wasn't declared.
  absl::Status CheckNotRead() const;
  // After the run: whether a declared file was written meanwhile.
  bool Changed(Session& session) const;

 private:
  Descriptor descriptor_;
  StandardInput kind_ = StandardInput::kUnreadOrDeclared;
  std::optional<Digest> digest_;
  std::optional<LocalFile> file_;
  bool is_bait_ = false;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_COMMAND_STANDARD_INPUT_H_
