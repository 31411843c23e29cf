// The admin commands that choose results.
#include <utility>

#include "absl/strings/ascii.h"
#include "client/cli/admin/admin.h"
#include "client/cli/admin/admin_client.h"
#include "client/cli/flags.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun::cli {
namespace {

using Summaries = google::protobuf::RepeatedPtrField<v1::EntrySummary>;

// The flags that choose results.
class Choice {
 public:
  Choice(const std::string& command, const std::string& description)
      : flags_("hasrun admin " + command, "[FINGERPRINT...]", description) {
    flags_.List("--label", "TEXT", labels_, "Results with this label");
    flags_.List("--user", "NAME", users_, "Results that this user stored");
    flags_.List("--older-than", "DURATION", older_than_,
                "Results stored at least this long ago, such as 30d");
    flags_.List("--unused-for", "DURATION", unused_for_,
                "Results neither stored nor hit for this long");
    flags_.Switch("--pinned", pinned_, "Pinned results");
    flags_.Switch("--all", all_, "Every result");
    flags_.List("--namespace", "NAME", namespaces_,
                "Look in this namespace rather than the configured one");
    flags_.Switch("--all-namespaces", all_namespaces_,
                  "Look in every namespace");
    flags_.Switch("--json", json_, "Print JSON");
  }

  Flags& flags() { return flags_; }
  bool json() const { return json_; }

  // Fills in the request's namespace and selector, and returns whether any
  // results were chosen.
  template <typename Request>
  absl::StatusOr<bool> Parse(Arguments arguments, Request& request) {
    ASSIGN_OR_RETURN(const auto fingerprints, flags_.Parse(arguments));
    v1::Selector& selector = *request.mutable_selector();
    for (const std::string& digits : fingerprints) {
      selector.add_fingerprints(ValidUtf8(absl::AsciiStrToLower(digits)));
    }
    ASSIGN_OR_RETURN(*selector.mutable_label(), Only("--label", labels_));
    ASSIGN_OR_RETURN(*selector.mutable_user(), Only("--user", users_));
    ASSIGN_OR_RETURN(const uint64_t older,
                     Seconds("--older-than", older_than_));
    ASSIGN_OR_RETURN(const uint64_t unused,
                     Seconds("--unused-for", unused_for_));
    selector.set_older_than_seconds(older);
    selector.set_unused_for_seconds(unused);
    selector.set_pinned(pinned_);
    selector.set_everything(all_);
    const bool chosen = selector.ByteSizeLong() > 0;
    ASSIGN_OR_RETURN(const std::string name, Only("--namespace", namespaces_));
    if (all_namespaces_ && !name.empty()) {
      return InvalidArgument("give --namespace or --all-namespaces, not both");
    }
    request.set_namespace_name(ValidUtf8(name));
    selector.set_all_namespaces(all_namespaces_);
    return chosen;
  }

  // An empty value, as from an unset variable, must not widen the choice.
  static absl::StatusOr<std::string> Only(
      absl::string_view flag, const std::vector<std::string>& values) {
    if (values.empty()) return "";
    if (values.size() == 1 && !values[0].empty()) return values[0];
    return InvalidArgument(flag, " takes one value, which can't be empty");
  }

 private:
  static absl::StatusOr<uint64_t> Seconds(
      absl::string_view flag, const std::vector<std::string>& values) {
    ASSIGN_OR_RETURN(const std::string text, Only(flag, values));
    if (text.empty()) return 0;
    const absl::StatusOr<absl::Duration> age = ParseDuration(text);
    RETURN_IF_ERROR(Annotate(age.status(), flag));
    return absl::ToInt64Seconds(absl::Ceil(*age, absl::Seconds(1)));
  }

  Flags flags_;
  std::vector<std::string> labels_;
  std::vector<std::string> users_;
  std::vector<std::string> older_than_;
  std::vector<std::string> unused_for_;
  std::vector<std::string> namespaces_;
  bool pinned_ = false;
  bool all_ = false;
  bool all_namespaces_ = false;
  bool json_ = false;
};

absl::Status NothingChosen(absl::string_view command) {
  return InvalidArgument("say which results to ", command,
                         ": by fingerprint, --label, --user, --older-than, "
                         "--unused-for, --pinned or --all");
}

Hash FingerprintOf(const v1::EntrySummary& entry) {
  return Hash::FromBytes(entry.fingerprint()).value_or(Hash());
}

Json SummariesToJson(const Summaries& entries) {
  Json list = Json::array();
  for (const v1::EntrySummary& entry : entries) {
    const v1::Provenance& made = entry.provenance();
    list.push_back(
        {{"fingerprint", FingerprintOf(entry).ToString()},
         {"namespace", entry.namespace_name()},
         {"user", ValidUtf8(made.user())},
         {"label", ValidUtf8(made.label())},
         {"summary", ValidUtf8(made.summary())},
         {"seconds", static_cast<double>(made.duration_micros()) / 1e6},
         {"size_bytes", entry.size_bytes()},
         {"hits", entry.hits()},
         {"last_used",
          FormatInstant(absl::FromUnixMicros(entry.last_used_unix_micros()))},
         {"pinned", entry.pinned()},
         {"derived", entry.derived()}});
  }
  return list;
}

void PrintSummaries(const Summaries& entries) {
  std::vector<std::vector<std::string>> rows = {
      {"FINGERPRINT", "NAMESPACE", "SIZE", "TOOK", "HITS", "USED", "NOTE",
       "USER", "LABEL", "STEP"}};
  for (const v1::EntrySummary& entry : entries) {
    const v1::Provenance& made = entry.provenance();
    rows.push_back(
        {ShortName(FingerprintOf(entry)), Printable(entry.namespace_name()),
         FormatSize(entry.size_bytes()),
         FormatElapsed(absl::Microseconds(made.duration_micros())),
         absl::StrCat(entry.hits()),
         FormatAge(absl::FromUnixMicros(entry.last_used_unix_micros())),
         entry.pinned()    ? "pinned"
         : entry.derived() ? "derived"
                           : "",
         Shorten(made.user()), Shorten(made.label()), Shorten(made.summary())});
  }
  PrintTable(rows);
}

void PrintEviction(const v1::EvictResponse& evicted, bool dry_run) {
  if (!evicted.first().empty()) PrintSummaries(evicted.first());
  const uint64_t unlisted = evicted.entries() - evicted.first_size();
  if (unlisted > 0) PrintLine(absl::StrCat("... and ", unlisted, " more"));
  PrintLine(absl::StrCat(
      dry_run ? "would evict " : "evicted ", Count(evicted.entries(), "result"),
      " of ", FormatSize(evicted.size_bytes()), " that took ",
      FormatElapsed(absl::Microseconds(evicted.duration_micros())),
      " to compute",
      dry_run ? "" : "; freed " + FormatSize(evicted.freed_bytes())));
  if (evicted.protected_entries() > 0) {
    PrintLine(absl::StrCat(
        "kept ", Count(evicted.protected_entries(), "pinned or named result"),
        "; --force evicts those too"));
  }
}

absl::StatusOr<int> SetPinned(Arguments arguments, bool pinned) {
  const std::string command = pinned ? "pin" : "unpin";
  Choice choice(command, pinned ? "Keeps results from eviction."
                                : "Lets pinned results be evicted again.");
  v1::PinRequest request;
  ASSIGN_OR_RETURN(const bool chosen, choice.Parse(arguments, request));
  if (!chosen) return NothingChosen(command);
  request.set_pinned(pinned);
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(const auto done,
                   client.Call(&v1::Admin::Stub::Pin, request));
  if (choice.json()) {
    PrintJson({{"entries", done.entries()}, {"size_bytes", done.size_bytes()}});
  } else {
    PrintLine(absl::StrCat(command, "ned ", Count(done.entries(), "result"),
                           " of ", FormatSize(done.size_bytes())));
  }
  return 0;
}

}  // namespace

absl::StatusOr<int> ListUse(Arguments arguments) {
  Choice choice("ls", "Lists results with what eviction knows of them.");
  v1::ListSummariesRequest request;
  RETURN_IF_ERROR(choice.Parse(arguments, request).status());
  request.set_page_size(500);
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  Summaries entries;
  do {
    ASSIGN_OR_RETURN(const auto page,
                     client.Call(&v1::Admin::Stub::ListSummaries, request));
    entries.MergeFrom(page.entries());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  if (choice.json()) {
    PrintJson(SummariesToJson(entries));
  } else {
    PrintSummaries(entries);
  }
  return 0;
}

absl::StatusOr<int> Evict(Arguments arguments) {
  Choice choice("evict", "Removes the results that match all that is given.");
  std::vector<std::string> down_to;
  bool derived = false;
  bool force = false;
  bool dry_run = false;
  Flags& flags = choice.flags();
  flags.List("--down-to", "SIZE", down_to,
             "Stop at this size; what is least worth keeping goes first");
  flags.Switch("--derived", derived, "Also every result made from them");
  flags.Switch("--force", force, "Also pinned and named results");
  flags.Switch("-n,--dry-run", dry_run, "Only show what would go");
  v1::EvictRequest request;
  ASSIGN_OR_RETURN(const bool chosen, choice.Parse(arguments, request));
  ASSIGN_OR_RETURN(const std::string size, Choice::Only("--down-to", down_to));
  if (!size.empty()) {
    const absl::StatusOr<uint64_t> size_bytes = ParseSize(size);
    RETURN_IF_ERROR(Annotate(size_bytes.status(), "--down-to"));
    request.set_down_to_bytes(*size_bytes);
  } else if (!chosen) {
    return NothingChosen("evict");
  }
  request.set_derived(derived);
  request.set_force(force);
  request.set_dry_run(dry_run);
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(const auto evicted,
                   client.Call(&v1::Admin::Stub::Evict, request));
  if (!choice.json()) {
    PrintEviction(evicted, dry_run);
    return 0;
  }
  PrintJson({{"dry_run", dry_run},
             {"entries", evicted.entries()},
             {"size_bytes", evicted.size_bytes()},
             {"seconds", static_cast<double>(evicted.duration_micros()) / 1e6},
             {"freed_bytes", evicted.freed_bytes()},
             {"protected_entries", evicted.protected_entries()},
             {"first", SummariesToJson(evicted.first())}});
  return 0;
}

absl::StatusOr<int> Pin(Arguments arguments) {
  return SetPinned(arguments, true);
}

absl::StatusOr<int> Unpin(Arguments arguments) {
  return SetPinned(arguments, false);
}

}  // namespace hasrun::cli
