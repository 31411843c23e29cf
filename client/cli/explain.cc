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

std::string DescribeRun(const Entry& entry) {
  const Provenance& made = entry.provenance;
  return absl::StrCat(ShortName(entry.fingerprint()), ", run by ",
                      FormatMaker(made), " ", FormatAge(made.created), " (",
                      FormatInstant(made.created), ")");
}

void Print(const Explanation& explanation) {
  if (explanation.hit) {
    PrintLine("This would hit " + DescribeRun(*explanation.hit) + ".");
    PrintLine("It would save " +
              FormatElapsed(explanation.hit->provenance.duration) + ".");
    return;
  }
  const std::optional<Nearest>& nearest = explanation.nearest;
  if (!nearest || !explanation.reason.starts_with("since ")) {
    PrintLine("This would run: " + Printable(explanation.reason) + ".");
    return;
  }
  PrintLine("This would run. The nearest earlier run is " +
            DescribeRun(nearest->entry) + ":");
  PrintLine("  " + Printable(nearest->entry.provenance.summary));
  PrintLine("Since then:");
  for (const Difference& difference : nearest->differences) {
    PrintLine("  " + DescribeDifference(difference));
  }
  if (const std::string setting = SuggestSetting(nearest->differences);
      !setting.empty()) {
    PrintLine("(" + setting + ")");
  }
}

Json ToJson(const Explanation& explanation) {
  const auto text = [](const std::optional<std::string>& value) {
    return value ? Json(ValidUtf8(*value)) : Json();
  };
  Json json = {
      {"outcome", explanation.hit ? "hit" : "miss"},
      {"reason", ValidUtf8(explanation.reason)},
      {"entry", explanation.hit ? cli::ToJson(*explanation.hit) : Json()},
      {"nearest",
       explanation.nearest ? cli::ToJson(explanation.nearest->entry) : Json()},
      {"differences", Json::array()}};
  if (!explanation.nearest) return json;
  for (const Difference& difference : explanation.nearest->differences) {
    json["differences"].push_back(
        {{"kind", ValidUtf8(difference.kind)},
         {"name", ValidUtf8(difference.name)},
         {"before", text(difference.before)},
         {"after", text(difference.after)},
         {"description", DescribeDifference(difference)}});
  }
  return json;
}

}  // namespace

absl::StatusOr<int> Explain(Arguments arguments) {
  Flags flags(
      "hasrun explain", "-- COMMAND [ARGUMENT]...",
      "Tells whether 'hasrun run' with these arguments would hit, and if not, "
      "what differs from the nearest earlier run.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  RunRequest request;
  RETURN_IF_ERROR(ParseRunRequest(flags, arguments, request));
  Session& session = *request.invocation->session;
  Explanation explanation;
  {
    const Progress progress(session.activity);
    ASSIGN_OR_RETURN(explanation, ExplainCommand(session, request.command));
  }
  json ? PrintJson(ToJson(explanation)) : Print(explanation);
  return 0;
}

}  // namespace hasrun::cli
