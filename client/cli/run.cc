#include <array>
#include <optional>

#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "client/cli/progress.h"
#include "client/cli/run_flags.h"
#include "client/src/command/run_command.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun::cli {
namespace {

std::string DescribeOutcome(const StepResult& result) {
  if (result.outcome == StepResult::Outcome::kUnstored) {
    return "not stored: " + result.reason;
  }
  const std::string name = ShortName(result.entry->fingerprint());
  if (result.outcome == StepResult::Outcome::kStored) {
    return absl::StrCat("stored ", name, " (", result.reason, ")");
  }
  const Provenance& made = result.entry->provenance;
  return absl::StrCat("hit ", name, " (saved ", FormatElapsed(made.duration),
                      "; run by ", FormatMaker(made), " ",
                      FormatAge(made.created), ")");
}

absl::Status WriteReport(const std::string& path, const CommandResult& result,
                         const Activity& activity) {
  constexpr std::array kOutcomes = {"hit", "stored", "unstored"};
  const StepResult& step = result.step;
  const bool hit = step.outcome == StepResult::Outcome::kHit;
  Json differing;
  if (step.differing) {
    differing = Json::array();
    for (const std::string& name : *step.differing)
      differing.push_back(ValidUtf8(name));
  }
  const Json report = {
      {"outcome", kOutcomes[static_cast<size_t>(step.outcome)]},
      {"reason", ValidUtf8(step.reason)},
      {"fingerprint",
       step.fingerprint ? Json(step.fingerprint->ToString()) : Json()},
      {"exit_code", result.signal_number != 0 ? 128 + result.signal_number
                                              : result.exit_code},
      {"seconds_saved",
       hit ? absl::ToDoubleSeconds(step.entry->provenance.duration) : 0},
      {"differing", differing},
      {"bytes_hashed", activity.bytes_hashed.load()},
      {"bytes_uploaded", activity.bytes_uploaded.load()},
      {"bytes_downloaded", activity.bytes_downloaded.load()}};
  ASSIGN_OR_RETURN(Descriptor file, Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(WriteAll(file.get(), FormatJson(report) + "\n"));
  return file.Close();
}

}  // namespace

absl::StatusOr<int> Run(Arguments arguments) {
  Flags flags("hasrun run", "-- COMMAND [ARGUMENT]...",
              "Runs a command and stores its result, or restores the result if "
              "anyone has run it.");
  RunRequest request;
  RETURN_IF_ERROR(ParseRunRequest(flags, arguments, request));
  Session& session = *request.invocation->session;

  std::optional<Progress> progress;
  if (!request.quiet) progress.emplace(session.activity);
  request.command.before_output = [&] {
    if (progress) progress->Erase();
  };
  request.command.step.notify = [&](absl::string_view message) {
    request.command.before_output();
    Tell(message);
  };
  if (!request.quiet)
    request.command.step.on_wait = request.command.step.notify;
  request.command.step.explain_miss =
      !request.quiet || !request.report_path.empty();
  const CommandResult result =
      RunCommand(session, request.command, *request.invocation->signals);
  progress.reset();

  const bool differs = result.step.differing && !result.step.differing->empty();
  if (!result.error.ok()) {
    Tell(result.error.message());
  } else if ((!request.quiet || differs) && result.signal_number != SIGPIPE) {
    Tell(DescribeOutcome(result.step));
  }
  if (!request.report_path.empty()) {
    RETURN_IF_ERROR(
        Annotate(WriteReport(request.report_path, result, session.activity),
                 "writing the report"));
  }
  if (result.signal_number != 0) DieBySignal(result.signal_number);
  return result.exit_code;
}

}  // namespace hasrun::cli
