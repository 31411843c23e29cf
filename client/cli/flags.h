// Describes a command line, without CLI11's header in every file.
#ifndef HASRUN_CLIENT_CLI_FLAGS_H_
#define HASRUN_CLIENT_CLI_FLAGS_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace CLI {
class App;
}

namespace hasrun {

class Flags {
 public:
  // `command` is as typed, such as "hasrun admin evict", and `operands` shows
  // what follows the options, such as "PATH...".
  Flags(const std::string& command, const std::string& operands,
        const std::string& description);
  ~Flags();

  // `names` is like "-i,--input". The targets must outlive Parse.
  void Switch(const std::string& names, bool& target, const std::string& help);
  void Text(const std::string& names, const std::string& value_name,
            std::string& target, const std::string& help);
  void Number(const std::string& names, size_t& target,
              const std::string& help);
  // May be given many times.
  void List(const std::string& names, const std::string& value_name,
            std::vector<std::string>& target, const std::string& help);

  // Returns the operands, byte for byte: what is no option, and all after "--".
  // For --help, prints the help and exits.
  absl::StatusOr<std::vector<std::string>> Parse(
      absl::Span<const std::string> arguments);
  // For a command that takes no operand.
  absl::Status ParseOptionsOnly(absl::Span<const std::string> arguments);

 private:
  std::unique_ptr<CLI::App> app_;
};

// A word on the command line, and what it runs on the words after it. The
// result is the exit code; an error is printed, and exits with 125.
struct Subcommand {
  const char* name;
  const char* description;
  absl::StatusOr<int> (*run)(absl::Span<const std::string> arguments);
};

// Runs the subcommand that `arguments` starts with, or prints the list.
absl::StatusOr<int> Dispatch(const std::string& command,
                             absl::Span<const Subcommand> subcommands,
                             absl::Span<const std::string> arguments);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_CLI_FLAGS_H_
