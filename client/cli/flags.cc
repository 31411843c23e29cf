#include "client/cli/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

class Help : public CLI::Formatter {
 public:
  explicit Help(std::string usage) : usage_(std::move(usage)) {}

  std::string make_usage(const CLI::App* /*app*/,
                         std::string /*name*/) const override {
    return "Usage: " + usage_ + "\n";
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }

 private:
  const std::string usage_;
};

}  // namespace

Flags::Flags(const std::string& command, const std::string& operands,
             const std::string& description)
    : app_(std::make_unique<CLI::App>(description, command)) {
  app_->formatter(std::make_shared<Help>(command + " [OPTION]... " + operands));
  // CLI11's own positionals would take "[a,b]" for a list.
  app_->allow_extras();
}

Flags::~Flags() = default;

void Flags::Switch(const std::string& names, bool& target,
                   const std::string& help) {
  app_->add_flag_callback(
          names, [&target] { target = true; }, help)
      ->disable_flag_override();
}

void Flags::Text(const std::string& names, const std::string& value_name,
                 std::string& target, const std::string& help) {
  const auto take = [&target](const CLI::results_t& values) {
    target = values.back();
    return true;
  };
  app_->add_option(names, take, help)->type_name(value_name);
}

void Flags::Number(const std::string& names, size_t& target,
                   const std::string& help) {
  const auto take = [&target](const CLI::results_t& values) {
    return absl::SimpleAtoi(values.back(), &target);
  };
  app_->add_option(names, take, help)->type_name("N");
}

void Flags::List(const std::string& names, const std::string& value_name,
                 std::vector<std::string>& target, const std::string& help) {
  const auto take = [&target](const CLI::results_t& values) {
    target.insert(target.end(), values.begin(), values.end());
    return true;
  };
  app_->add_option(names, take, help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

absl::StatusOr<std::vector<std::string>> Flags::Parse(
    absl::Span<const std::string> arguments) {
  const auto* dashes = std::find(arguments.begin(), arguments.end(), "--");
  const std::string hint =
      absl::StrCat("; see '", app_->get_name(), " --help'");
  try {
    app_->parse(std::vector<std::string>(std::make_reverse_iterator(dashes),
                                         arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    std::fputs(app_->help().c_str(), stdout);
    std::exit(0);
  } catch (const CLI::ParseError& error) {
    return InvalidArgument(Printable(error.what()), hint);
  }
  std::vector<std::string> operands = app_->remaining();
  for (const std::string& operand : operands) {
    if (operand.size() > 1 && operand.front() == '-') {
      return InvalidArgument("there is no option ", Quote(operand), hint);
    }
  }
  if (dashes != arguments.end()) {
    operands.insert(operands.end(), dashes + 1, arguments.end());
  }
  return operands;
}

absl::Status Flags::ParseOptionsOnly(absl::Span<const std::string> arguments) {
  ASSIGN_OR_RETURN(const std::vector<std::string> operands, Parse(arguments));
  if (operands.empty()) return absl::OkStatus();
  return InvalidArgument("this command takes only options, not ",
                         Quote(operands[0]));
}

absl::StatusOr<int> Dispatch(const std::string& command,
                             absl::Span<const Subcommand> subcommands,
                             absl::Span<const std::string> arguments) {
  const std::string word = arguments.empty() ? "" : arguments.front();
  for (const Subcommand& subcommand : subcommands) {
    if (word == subcommand.name) return subcommand.run(arguments.subspan(1));
  }
  if (!arguments.empty() && word != "--help" && word != "-h" &&
      word != "help") {
    return InvalidArgument("there is no command ", Quote(word), "; see '",
                           command, " --help'");
  }
  absl::PrintF("Usage: %s COMMAND [OPTION]...\n\n", command);
  for (const Subcommand& subcommand : subcommands) {
    absl::PrintF("  %-9s %s\n", subcommand.name, subcommand.description);
  }
  absl::PrintF("\nEach command has its own --help.\n");
  if (arguments.empty()) return InvalidArgument("there is no command to run");
  return 0;
}

}  // namespace hasrun
