// The commands that look at entries: has, show and ls.
#include <algorithm>
#include <limits>

#include "client/cli/commands.h"
#include "client/cli/find_entry.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "client/src/staging/download.h"
#include "common/limits.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

void PrintEntry(const Entry& entry, const Recipe& recipe) {
  const Provenance& made = entry.provenance;
  Table facts = {
      {"Fingerprint", entry.fingerprint().ToString()},
      {"Step", Printable(made.summary)},
      {"Run by", FormatMaker(made)},
      {"When", FormatInstant(made.created) + ", " + FormatAge(made.created)},
      {"Took", FormatElapsed(made.duration)}};
  if (!made.label.empty()) facts.push_back({"Label", Printable(made.label)});
  PrintTable(facts);

  Table outputs;
  const auto add = [&](const char* kind, const Digest& digest,
                       const std::string& name) {
    outputs.push_back({"", kind, digest.hash().ToString(),
                       FormatSize(digest.size_bytes()), Printable(name)});
  };
  for (const Output& output : entry.outputs)
    add(KindName(output.kind), output.digest, output.name);
  if (!entry.standard_output.empty()) add("stdout", entry.standard_output, "");
  if (!entry.standard_error.empty()) add("stderr", entry.standard_error, "");
  PrintLine("\nOutputs");
  PrintTable(outputs);

  PrintLine("\nRecipe");
  for (const Recipe::Field& field : recipe.fields()) {
    PrintLine(absl::StrCat("  ", Printable(field.kind),
                           field.name.empty() ? "" : " ", Printable(field.name),
                           field.value.empty() ? "" : ": ",
                           Printable(field.value)));
  }
}

// Whole fingerprints share a call, and the others' calls overlap.
absl::StatusOr<std::vector<std::optional<Entry>>> FindEach(
    Session& session, absl::Span<const std::string> names) {
  constexpr size_t kMostInFlight = 32;
  std::vector<Fingerprint> fingerprints;
  std::vector<size_t> whole;
  std::vector<size_t> others;
  for (size_t i = 0; i < names.size(); ++i) {
    const absl::StatusOr<Fingerprint> fingerprint = Hash::Parse(names[i]);
    if (fingerprint.ok()) fingerprints.push_back(*fingerprint);
    (fingerprint.ok() ? whole : others).push_back(i);
  }
  std::vector<std::optional<Entry>> entries(names.size());
  RETURN_IF_ERROR(ParallelFor(others.size(), kMostInFlight, [&](size_t i) {
    ASSIGN_OR_RETURN(entries[others[i]], FindEntry(session, names[others[i]]));
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(auto hits, LookupEntries(session.connection(), fingerprints,
                                            {.peek = true}));
  for (size_t i = 0; i < hits.size(); ++i) {
    if (hits[i]) entries[whole[i]] = std::move(hits[i]->entry);
  }
  return entries;
}

}  // namespace

absl::StatusOr<int> Has(Arguments arguments) {
  Flags flags("hasrun has", "FINGERPRINT...",
              "Exits with 0 if all these results are stored, and else with 1.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> names,
                   flags.Parse(arguments));
  if (names.empty()) return InvalidArgument("has needs a fingerprint");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  ASSIGN_OR_RETURN(const auto entries, FindEach(*invocation->session, names));
  Json answers = Json::array();
  bool all = true;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& name = names[i];
    const std::optional<Entry>& entry = entries[i];
    const std::string shown =
        entry ? entry->fingerprint().ToString() : Printable(name);
    all &= entry.has_value();
    answers.push_back({{"fingerprint", shown}, {"stored", entry.has_value()}});
    if (!json) PrintLine(shown + (entry ? "  stored" : "  missing"));
  }
  if (json) PrintJson(answers);
  return all ? 0 : 1;
}

absl::StatusOr<int> Show(Arguments arguments) {
  Flags flags("hasrun show", "FINGERPRINT",
              "Shows a stored result and its recipe.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> names,
                   flags.Parse(arguments));
  if (names.size() != 1) return InvalidArgument("show needs one fingerprint");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  Session& session = *invocation->session;
  ASSIGN_OR_RETURN(const Entry entry, RequireEntry(session, names.front()));
  ASSIGN_OR_RETURN(const std::string bytes,
                   FetchBytes(session, entry.recipe, {}, limits::kRecipeBytes));
  ASSIGN_OR_RETURN(const Recipe recipe, Recipe::Decode(bytes));
  if (json) {
    Json shown = ToJson(entry);
    shown["recipe"] = ToJson(recipe);
    PrintJson(shown);
  } else {
    PrintEntry(entry, recipe);
  }
  return 0;
}

absl::StatusOr<int> List(Arguments arguments) {
  Flags flags("hasrun ls", "", "Lists stored results, the newest first.");
  EntryFilter filter;
  size_t limit = 0;
  bool json = false;
  flags.Text("--label", "TEXT", filter.label, "Only results with this label");
  flags.Text("--user", "NAME", filter.user,
             "Only results that this user stored");
  flags.Switch("--conflicts", filter.conflicts,
               "Only results whose step has since given other bytes");
  flags.Number("-n,--limit", limit, "At most this many");
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> operands,
                   flags.Parse(arguments));
  if (!operands.empty()) return InvalidArgument("ls takes only options");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  ASSIGN_OR_RETURN(
      const std::vector<Entry> entries,
      ListEntries(invocation->session->connection(), filter,
                  limit == 0 ? std::numeric_limits<size_t>::max() : limit));
  if (json) {
    Json list = Json::array();
    for (const Entry& entry : entries) list.push_back(ToJson(entry));
    PrintJson(list);
    return 0;
  }
  Table rows = {{"FINGERPRINT", "STORED", "USER", "TOOK", "LABEL", "STEP"}};
  for (const Entry& entry : entries) {
    const Provenance& made = entry.provenance;
    rows.push_back({ShortName(entry.fingerprint()), FormatAge(made.created),
                    Shorten(made.user), FormatElapsed(made.duration),
                    Shorten(made.label), Shorten(made.summary)});
    if (filter.conflicts) {
      rows.back().insert(rows.back().begin() + 1,
                         absl::StrCat(entry.conflicts));
    }
  }
  if (filter.conflicts) rows[0].insert(rows[0].begin() + 1, "CONFLICTS");
  PrintTable(rows);
  return 0;
}

}  // namespace hasrun::cli
