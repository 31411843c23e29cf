#include "client/cli/run_flags.h"

#include <algorithm>
#include <vector>

#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun::cli {

absl::Status ParseRunRequest(Flags& flags, Arguments arguments,
                             RunRequest& request) {
  Command& command = request.command;
  Step& step = command.step;
  bool no_observe = false;
  std::string wait;
  bool allow_network = false;
  std::vector<std::string> ignore;
  std::vector<std::string> ignore_env;
  flags.List("-i,--input", "PATH", step.inputs,
             "A file, directory or LOCAL=s3://... that it depends on");
  flags.List("-o,--output", "PATH", step.outputs,
             "A file, directory/ or LOCAL=s3://... that it replaces");
  flags.List("-p,--param", "KEY=VALUE", command.parameters,
             "Anything else that the result depends on");
  flags.List("-e,--env", "NAME", command.declared_variables,
             "A variable that the result depends on");
  flags.Switch("--stdin", command.declares_standard_input,
               "Pass standard input on, as an input");
  flags.Text("--label", "TEXT", step.label,
             "A name for listings; not part of the recipe");
  flags.Switch("--refresh", step.refresh,
               "Run even on a hit, and replace the result");
  flags.Switch("--verify", step.verify,
               "Run even on a hit, and compare the results");
  flags.Switch("--lazy", step.lazy,
               "On a hit, leave pointers and fetch nothing");
  flags.Text("--wait", "DURATION", wait,
             "How long to wait for another's run; 0 for not at all");
  flags.Switch("--no-observe", no_observe,
               "Trust the declarations; don't watch the command");
  flags.List("--ignore", "PATTERN", ignore,
             "Paths that are neither inputs nor outputs");
  flags.List("--ignore-env", "NAME", ignore_env,
             "A variable that doesn't change the result");
  flags.Switch("--allow-network", allow_network,
               "Store the result although the command connects");
  flags.Switch("--require-cache", step.require_cache,
               "Fail unless restored or stored");
  flags.Text("--report", "FILE", request.report_path,
             "Write what happened as JSON");
  flags.Switch("-q,--quiet", request.quiet,
               "Don't print the outcome or progress");

  // Without "--", the command's own options would be taken for ours.
  const auto* dashes = std::find(arguments.begin(), arguments.end(), "--");
  const auto stray = flags.Parse(
      {arguments.begin(), static_cast<size_t>(dashes - arguments.begin())});
  if (dashes == arguments.end() || dashes + 1 == arguments.end()) {
    return InvalidArgument(
        "there is no command; put it after --, as in "
        "'hasrun run -- sort in.txt'");
  }
  RETURN_IF_ERROR(stray.status());
  if (!stray->empty()) {
    return InvalidArgument(Quote(stray->front()),
                           " belongs to no option; give "
                           "each path an -i or -o of its own");
  }
  command.arguments.assign(dashes + 1, arguments.end());
  if (!wait.empty()) {
    ASSIGN_OR_RETURN(step.wait, ParseDuration(wait));
  }

  ASSIGN_OR_RETURN(request.invocation, Begin());
  command.caller_variables = request.invocation->caller_variables;
  command.settings = request.invocation->session->settings.run;
  RunSettings& settings = command.settings;
  settings.observe &= !no_observe;
  settings.allow_network |= allow_network;
  settings.ignore_env.insert(settings.ignore_env.end(), ignore_env.begin(),
                             ignore_env.end());
  for (const std::string& pattern : ignore) {
    if (pattern.empty())
      return InvalidArgument("--ignore needs a path or a pattern");
    settings.ignore.push_back(AbsolutePattern(
        pattern, request.invocation->session->workspace.directory()));
  }
  return absl::OkStatus();
}

}  // namespace hasrun::cli
