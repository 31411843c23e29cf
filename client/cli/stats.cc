#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "client/src/transport/remote_access.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun::cli {
namespace {

using Space = v1::GetStatsResponse::Space;

Json SpaceJson(const Space& space) {
  return {{"entries", space.entries()},
          {"size_bytes", space.size_bytes()},
          {"limit_bytes",
           space.limit_bytes() == 0 ? Json() : Json(space.limit_bytes())}};
}

void PrintStatsJson(const v1::GetStatsResponse& stats) {
  Json own = SpaceJson(stats.namespace_space());
  own["name"] = stats.namespace_name();
  PrintJson({{"namespace", own},
             {"store", stats.has_store_space() ? SpaceJson(stats.store_space())
                                               : Json()},
             {"uptime_seconds", stats.uptime_seconds()},
             {"hits", stats.hits()},
             {"misses", stats.misses()},
             {"seconds_saved", static_cast<double>(stats.saved_micros()) / 1e6},
             {"stored", stats.stored()},
             {"already_stored", stats.already_stored()},
             {"conflicts", stats.conflicts()},
             {"bytes_uploaded", stats.bytes_received()},
             {"bytes_downloaded", stats.bytes_sent()},
             {"bytes_avoided", stats.bytes_avoided()},
             {"evicted", stats.evicted_entries()},
             {"refused_writes", stats.refused_writes()},
             {"damaged_blobs", stats.damaged_blobs()}});
}

std::string FormatSpace(const Space& space) {
  return absl::StrCat(
      space.entries(), space.entries() == 1 ? " result, " : " results, ",
      FormatSize(space.size_bytes()),
      space.limit_bytes() == 0 ? "" : " of " + FormatSize(space.limit_bytes()));
}

void PrintStats(const v1::GetStatsResponse& stats) {
  std::vector<std::vector<std::string>> space = {
      {"Namespace " + Printable(stats.namespace_name()),
       FormatSpace(stats.namespace_space())}};
  if (stats.has_store_space()) {
    space.push_back({"Whole store", FormatSpace(stats.store_space())});
  }
  PrintTable(space);

  // Not by misses: a step may look up several fingerprints, or none.
  const uint64_t results = stats.hits() + stats.stored() +
                           stats.already_stored() + stats.conflicts();
  std::string hits = absl::StrCat(stats.hits(), " of ", results, " results");
  if (results > 0) {
    absl::StrAppendFormat(&hits, " (%.0f%%)", 100.0 * stats.hits() / results);
  }
  PrintLine(absl::StrCat("\nFor everyone, since the daemon started ",
                         FormatElapsed(absl::Seconds(stats.uptime_seconds())),
                         " ago"));
  PrintTable(
      {{"  Time saved", FormatElapsed(absl::Microseconds(
                            static_cast<int64_t>(stats.saved_micros())))},
       {"  Hits", hits},
       {"  Stored", absl::StrCat(stats.stored())},
       {"  Uploaded", absl::StrCat(FormatSize(stats.bytes_received()), " (",
                                   FormatSize(stats.bytes_avoided()),
                                   " more was there already)")},
       {"  Downloaded", FormatSize(stats.bytes_sent())},
       {"  Evicted", absl::StrCat(stats.evicted_entries())},
       {"  Conflicts", absl::StrCat(stats.conflicts())},
       {"  Refused writes", absl::StrCat(stats.refused_writes())},
       {"  Damaged blobs", absl::StrCat(stats.damaged_blobs())}});
}

}  // namespace

absl::StatusOr<int> Stats(Arguments arguments) {
  Flags flags("hasrun stats", "",
              "Shows what the cache holds, and what it has saved.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  RETURN_IF_ERROR(flags.ParseOptionsOnly(arguments));
  ASSIGN_OR_RETURN(Invocation* const invocation, Begin());
  ASSIGN_OR_RETURN(const v1::GetStatsResponse stats,
                   GetStats(invocation->session->connection()));
  json ? PrintStatsJson(stats) : PrintStats(stats);
  return 0;
}

}  // namespace hasrun::cli
