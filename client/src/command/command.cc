#include "client/src/command/command.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/src/base/paths.h"
#include "client/src/base/patterns.h"
#include "client/src/command/descriptors.h"
#include "client/src/step/variables.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

absl::StatusOr<std::string> ResolveProgram(const std::string& name,
                                           const Variables& variables) {
  std::vector<std::string> candidates = {name};
  if (!absl::StrContains(name, '/')) {
    candidates = SearchDirectories(variables);
    if (auto found = FindProgram(name, candidates)) return *std::move(found);
    for (std::string& candidate : candidates)
      candidate = JoinPath(candidate, name);
  }
  for (const std::string& candidate : candidates) {
    const Stamp stamp = StampOf(candidate, Links::kFollow).value_or(Stamp());
    if (stamp.is_file() && access(candidate.c_str(), X_OK) == 0)
      return candidate;
    if (stamp.is_file() || (stamp.exists() && candidate == name)) {
      return absl::PermissionDeniedError(
          absl::StrCat(Quote(candidate), " is not an executable file"));
    }
  }
  return absl::NotFoundError(absl::StrCat(Quote(name), ": command not found"));
}

// The command line as a shell would take it.
std::string Summarize(absl::Span<const std::string> arguments) {
  std::string line;
  for (const std::string& argument : arguments) {
    if (line.size() > limits::kProvenanceTextBytes) break;
    const bool plain =
        !argument.empty() &&
        std::all_of(argument.begin(), argument.end(), [](char c) {
          return absl::ascii_isalnum(c) || absl::StrContains("_-+=./:,@%", c);
        });
    absl::StrAppend(
        &line, line.empty() ? "" : " ",
        plain ? argument
              : "'" + absl::StrReplaceAll(argument, {{"'", "'\\''"}}) + "'");
  }
  return line;
}

absl::Status AddParameters(absl::Span<const std::string> parameters,
                           Recipe& recipe) {
  std::set<std::string> keys;
  for (const std::string& parameter : parameters) {
    const size_t equals = parameter.find('=');
    if (equals == std::string::npos || equals == 0) {
      return InvalidArgument("-p ", Quote(parameter), " must be KEY=VALUE");
    }
    const std::string key = parameter.substr(0, equals);
    if (!keys.insert(key).second) {
      return InvalidArgument("-p gives ", Quote(key), " twice; give it once");
    }
    recipe.Add("parameter", key, parameter.substr(equals + 1));
  }
  return absl::OkStatus();
}

Variables VariablesFor(const Command& command) {
  Variables variables = command.caller_variables;
  // Programs lay out their output by these, and they follow the window.
  variables.erase("COLUMNS");
  variables.erase("LINES");
  if (const auto& only = command.settings.only_env) {
    std::erase_if(variables, [&](const auto& variable) {
      const std::string& name = variable.first;
      return name != "PATH" && name != "HOME" && !name.starts_with("HASRUN_") &&
             !MatchesAny(name, *only);
    });
  }
  for (const std::string& name : command.declared_variables) {
    if (const auto found = command.caller_variables.find(name);
        found != command.caller_variables.end()) {
      variables.insert(*found);
    }
  }
  for (const auto& [name, value] : command.settings.env)
    variables[name] = value;
  return variables;
}

// What stands in for observation: the program, the locale and -e.
absl::Status AddUnobserved(const Session& session, const Command& command,
                           const std::string& program,
                           ResolvedCommand& resolved) {
  resolved.work.implied_inputs.push_back(
      {"program", command.arguments.front(),
       CleanPath(JoinPath(session.workspace.directory(), program))});
  for (const auto& [name, value] : resolved.variables) {
    if (IsLocaleVariable(name) || command.settings.env.contains(name) ||
        std::count(command.declared_variables.begin(),
                   command.declared_variables.end(), name) > 0) {
      RETURN_IF_ERROR(AddVariable(name, value, resolved.step.recipe));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ResolvedCommand> ResolveCommand(Session& session,
                                               const Command& command) {
  if (command.arguments.empty()) {
    return InvalidArgument("there is no command; put it after --");
  }
  for (const std::string& name : command.declared_variables) {
    if (name.empty() || absl::StrContains(name, '=')) {
      return InvalidArgument(
          "-e takes a variable's name alone; set its value "
          "in the environment");
    }
  }
  ResolvedCommand resolved{command.step, {}, VariablesFor(command)};
  Recipe& recipe = resolved.step.recipe;
  RETURN_IF_ERROR(AddParameters(command.parameters, recipe));
  if (const std::string& name = command.arguments.front();
      absl::StrContains(name, '/')) {
    RETURN_IF_ERROR(LazyFiles(session).Fetch(
        CleanPath(JoinPath(session.workspace.directory(), name))));
  }
  ASSIGN_OR_RETURN(
      const std::string program,
      ResolveProgram(command.arguments.front(), resolved.variables));
  for (size_t i = 0; i < command.arguments.size(); ++i) {
    recipe.Add("argument", absl::StrCat(i), command.arguments[i]);
  }
  recipe.Add("directory", "", session.workspace.NameFor("."));
  resolved.step.summary = Summarize(command.arguments);
  if (!command.step.outputs.empty())
    resolved.work.kept_paths = RedirectedFiles();
  resolved.work.uncacheable =
      FindSideChannel(command.arguments, command.caller_variables);
  if (command.settings.observe) return resolved;
  if (const absl::Status added =
          AddUnobserved(session, command, program, resolved);
      !added.ok()) {
    resolved.work.uncacheable = std::string(added.message());
  }
  return resolved;
}

}  // namespace hasrun
