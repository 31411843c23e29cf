// hasrun ref: results by NAME@VERSION.
#include "absl/strings/ascii.h"
#include "client/cli/commands.h"
#include "client/cli/find_entry.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "client/src/explain/difference.h"
#include "client/src/lineage/lineage.h"
#include "client/src/staging/download.h"
#include "client/src/transport/remote_refs.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::cli {
namespace {

std::string Trimmed(absl::string_view name) {
  return std::string(absl::StripAsciiWhitespace(name));
}

Json RefJson(const Ref& ref) {
  return {{"name", ValidUtf8(ref.name)},
          {"fingerprint", FingerprintOf(ref).ToString()},
          {"user", ValidUtf8(ref.user)},
          {"set", FormatInstant(ref.time)}};
}

absl::StatusOr<Entry> EntryToName(Session& session, const std::string& typed) {
  ASSIGN_OR_RETURN(FileOrEntry found, FindFileOrEntry(session, typed));
  if (auto* entry = std::get_if<Entry>(&found)) return std::move(*entry);
  ASSIGN_OR_RETURN(std::optional<Entry> maker,
                   FindMaker(session, std::get<Output>(found)));
  if (maker) return *std::move(maker);
  return absl::NotFoundError(
      absl::StrCat("no stored step made the bytes of ", Quote(typed),
                   "; 'hasrun put' stores a file by itself"));
}

absl::StatusOr<Recipe> RecipeOf(Session& session, const Entry& entry) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   FetchBytes(session, entry.recipe, {}, limits::kRecipeBytes));
  return Recipe::Decode(bytes);
}

absl::Status TellRefusal(Session& session, const Ref& standing,
                         const Entry& wanted) {
  constexpr size_t kDifferencesShown = 30;
  Tell(absl::StrCat(standing.name, " already stands for ",
                    ShortName(FingerprintOf(standing)), ", set by ",
                    standing.user, " ", FormatAge(standing.time)));
  ASSIGN_OR_RETURN(const std::optional<Entry> named,
                   FindEntry(session, FingerprintOf(standing).ToString()));
  if (named) {
    ASSIGN_OR_RETURN(const Recipe before, RecipeOf(session, *named));
    ASSIGN_OR_RETURN(const Recipe after, RecipeOf(session, wanted));
    const std::vector<Difference> differences = CompareRecipes(before, after);
    Tell("in " + ShortName(wanted.fingerprint()) + ":");
    for (const Difference& difference :
         absl::MakeConstSpan(differences).subspan(0, kDifferencesShown)) {
      Tell("  " + DescribeDifference(difference));
    }
    if (differences.size() > kDifferencesShown) {
      Tell(absl::StrCat("  and ", differences.size() - kDifferencesShown,
                        " more"));
    }
  } else {
    Tell("that result isn't stored, so there is no recipe to compare");
  }
  Tell("choose a new version, or move the name with --force");
  return absl::OkStatus();
}

absl::StatusOr<int> SetRef(Arguments arguments) {
  Flags flags("hasrun ref set", "NAME@VERSION FINGERPRINT|FILE",
              "Names a result, or the one that made a file, and so keeps it "
              "from eviction. Exits with 1 if the name stands for another.");
  bool force = false;
  bool json = false;
  flags.Switch("-f,--force", force, "Move a name that stands for another");
  flags.Switch("--json", json, "Print what the name stands for as JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> operands,
                   flags.Parse(arguments));
  if (operands.size() != 2) {
    return InvalidArgument(
        "set needs NAME@VERSION, then a fingerprint or file");
  }
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  Session& session = *invocation->session;
  ASSIGN_OR_RETURN(const Entry entry, EntryToName(session, operands[1]));
  ASSIGN_OR_RETURN(const std::vector<Ref> refs,
                   SetRefs(session.connection(), RefSpace::kNames,
                           {Ref{Trimmed(operands[0]), entry.fingerprint()}},
                           force ? IfBound::kReplace : IfBound::kRefuse));
  const Ref& standing = refs.front();
  if (json) PrintJson(RefJson(standing));
  if (FingerprintOf(standing) != entry.fingerprint()) {
    RETURN_IF_ERROR(TellRefusal(session, standing, entry));
    return 1;
  }
  if (!json) {
    PrintTable({{Printable(standing.name), ShortName(entry.fingerprint()),
                 Shorten(entry.provenance.summary)}});
  }
  return 0;
}

absl::StatusOr<int> GetRef(Arguments arguments) {
  Flags flags(
      "hasrun ref get", "NAME@VERSION",
      "Prints the fingerprint that a name stands for, or exits with 1.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> names,
                   flags.Parse(arguments));
  if (names.size() != 1) return InvalidArgument("get needs one NAME@VERSION");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  ASSIGN_OR_RETURN(const auto refs,
                   GetRefs(invocation->session->connection(), RefSpace::kNames,
                           {Trimmed(names.front())}));
  const std::optional<Ref>& ref = refs.front();
  if (!ref) {
    Tell("there is no name " + Quote(names.front()) +
         "; 'hasrun ref ls' shows them");
    return 1;
  }
  json ? PrintJson(RefJson(*ref)) : PrintLine(FingerprintOf(*ref).ToString());
  return 0;
}

absl::StatusOr<int> ListNames(Arguments arguments) {
  Flags flags("hasrun ref ls", "[PREFIX]", "Lists names, in order.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> operands,
                   flags.Parse(arguments));
  if (operands.size() > 1) return InvalidArgument("ls takes one prefix");
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  Connection& connection = invocation->session->connection();
  ASSIGN_OR_RETURN(const std::vector<Ref> refs,
                   ListRefs(connection, RefSpace::kNames,
                            operands.empty() ? "" : Trimmed(operands[0])));
  std::vector<Fingerprint> fingerprints;
  fingerprints.reserve(refs.size());
  for (const Ref& ref : refs) fingerprints.push_back(FingerprintOf(ref));
  ASSIGN_OR_RETURN(const auto hits,
                   LookupEntries(connection, fingerprints, {.peek = true}));
  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"NAME", "FINGERPRINT", "SET", "USER", "STEP"}};
  for (size_t i = 0; i < refs.size(); ++i) {
    list.push_back(RefJson(refs[i]));
    list.back()["stored"] = hits[i].has_value();
    rows.push_back({Printable(refs[i].name), ShortName(fingerprints[i]),
                    FormatAge(refs[i].time), Shorten(refs[i].user),
                    hits[i] ? Shorten(hits[i]->entry.provenance.summary)
                            : "(not stored)"});
  }
  json ? PrintJson(list) : PrintTable(rows);
  return 0;
}

absl::StatusOr<int> RemoveNames(Arguments arguments) {
  Flags flags("hasrun ref rm", "NAME@VERSION...",
              "Deletes names, so that their results may be evicted again. "
              "Exits with 1 if one wasn't there.");
  ASSIGN_OR_RETURN(std::vector<std::string> names, flags.Parse(arguments));
  if (names.empty()) return InvalidArgument("rm needs a NAME@VERSION");
  for (std::string& name : names) name = Trimmed(name);
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  ASSIGN_OR_RETURN(
      const std::vector<bool> deleted,
      DeleteRefs(invocation->session->connection(), RefSpace::kNames, names));
  int exit_code = 0;
  for (size_t i = 0; i < names.size(); ++i) {
    if (deleted[i]) continue;
    Tell("this namespace has no name " + Quote(names[i]));
    exit_code = 1;
  }
  return exit_code;
}

}  // namespace

absl::StatusOr<int> ManageRefs(Arguments arguments) {
  static constexpr Subcommand kRefCommands[] = {
      {"set", "Name a result as NAME@VERSION", SetRef},
      {"get", "Print the fingerprint that a name stands for", GetRef},
      {"ls", "List names", ListNames},
      {"rm", "Delete names", RemoveNames},
  };
  return Dispatch("hasrun ref", kRefCommands, arguments);
}

}  // namespace hasrun::cli
