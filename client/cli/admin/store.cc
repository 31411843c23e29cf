// The admin commands that look after the whole store.
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/admin/admin.h"
#include "client/cli/admin/admin_client.h"
#include "client/cli/flags.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun::cli {
namespace {

absl::StatusOr<double> ParseShare(absl::string_view text) {
  if (text == "all") return 1;
  absl::string_view number = text;
  double percent = 0;
  if (absl::ConsumeSuffix(&number, "%") && absl::SimpleAtod(number, &percent) &&
      percent >= 0 && percent <= 100) {
    return percent / 100;
  }
  return InvalidArgument("--read takes 'all' or a share such as 5%, not ",
                         Quote(text));
}

absl::StatusOr<std::vector<v1::Namespace>> ListNamespaces(
    const AdminClient& client) {
  std::vector<v1::Namespace> all;
  v1::ListNamespacesRequest request;
  do {
    ASSIGN_OR_RETURN(const auto page,
                     client.Call(&v1::Admin::Stub::ListNamespaces, request));
    all.insert(all.end(), page.namespaces().begin(), page.namespaces().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return all;
}

void PrintNamespaces(absl::Span<const v1::Namespace> namespaces, bool json) {
  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"NAMESPACE", "RESULTS", "SIZE", "QUOTA", "READS THROUGH TO"}};
  for (const v1::Namespace& one : namespaces) {
    const std::vector<std::string> others(one.read_through().begin(),
                                          one.read_through().end());
    list.push_back({{"namespace", one.name()},
                    {"entries", one.entries()},
                    {"size_bytes", one.size_bytes()},
                    {"quota_bytes",
                     one.quota_bytes() == 0 ? Json() : Json(one.quota_bytes())},
                    {"read_through", others}});
    rows.push_back(
        {Printable(one.name()), absl::StrCat(one.entries()),
         FormatSize(one.size_bytes()),
         one.quota_bytes() == 0 ? "none" : FormatSize(one.quota_bytes()),
         Printable(absl::StrJoin(others, " "))});
  }
  if (json) {
    PrintJson(list);
  } else {
    PrintTable(rows);
  }
}

}  // namespace

absl::StatusOr<int> Collect(Arguments arguments) {
  Flags flags("hasrun admin gc", "",
              "Deletes what no result needs, and compacts the index.");
  bool end_holds = false;
  bool json = false;
  flags.Switch("--end-holds", end_holds,
               "Also recent uploads whose results aren't published yet");
  flags.Switch("--json", json, "Print JSON");
  RETURN_IF_ERROR(flags.ParseOptionsOnly(arguments));
  v1::CollectRequest request;
  request.set_end_holds(end_holds);
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(const auto done,
                   client.Call(&v1::Admin::Stub::Collect, request));
  if (json) {
    PrintJson({{"blobs", done.blobs()},
               {"uploads", done.uploads()},
               {"strays", done.strays()},
               {"freed_bytes", done.freed_bytes()}});
  } else {
    PrintLine(absl::StrCat("deleted ", Count(done.blobs(), "blob"), ", ",
                           Count(done.uploads(), "broken upload"), " and ",
                           Count(done.strays(), "stray file"), "; freed ",
                           FormatSize(done.freed_bytes())));
  }
  return 0;
}

absl::StatusOr<int> Check(Arguments arguments) {
  Flags flags("hasrun admin check", "",
              "Checks that every result can be restored. Exits with 1 if "
              "problems remain.");
  std::string share = "0%";
  bool repair = false;
  bool json = false;
  flags.Text("--read", "all|N%", share,
             "Also read and hash this share of the blobs");
  flags.Switch("--repair", repair,
               "Withdraw what is damaged, so that it is computed again");
  flags.Switch("--json", json, "Print JSON");
  RETURN_IF_ERROR(flags.ParseOptionsOnly(arguments));
  ASSIGN_OR_RETURN(const double fraction, ParseShare(share));
  v1::CheckRequest request;
  request.set_read_fraction(fraction);
  request.set_repair(repair);
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(const auto found,
                   client.Call(&v1::Admin::Stub::Check, request));
  const std::vector<std::string> problems(found.descriptions().begin(),
                                          found.descriptions().end());
  const bool remain = found.problems() > 0 && !repair;
  if (json) {
    PrintJson({{"entries", found.entries()},
               {"blobs", found.blobs()},
               {"read_bytes", found.read_bytes()},
               {"problems", found.problems()},
               {"descriptions", problems},
               {"withdrawn_entries", found.withdrawn_entries()}});
    return remain ? 1 : 0;
  }
  for (const std::string& problem : problems) PrintLine(Printable(problem));
  PrintLine(absl::StrCat("checked ", Count(found.entries(), "result"), " and ",
                         Count(found.blobs(), "blob"), ", reading ",
                         FormatSize(found.read_bytes()), ": ",
                         Count(found.problems(), "problem")));
  if (found.problems() > 0) {
    PrintLine(repair ? "withdrew " + Count(found.withdrawn_entries(), "result")
                     : "--repair withdraws the results that can't be restored");
  }
  return remain ? 1 : 0;
}

absl::StatusOr<int> Backup(Arguments arguments) {
  Flags flags("hasrun admin backup", "DIRECTORY",
              "Copies the store to an empty or new directory on the daemon's "
              "machine, given by its absolute path.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const auto operands, flags.Parse(arguments));
  if (operands.size() != 1)
    return InvalidArgument("backup needs one directory");
  v1::BackupRequest request;
  request.set_directory(operands[0]);
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(const auto copied,
                   client.Call(&v1::Admin::Stub::Backup, request));
  if (json) {
    PrintJson({{"entries", copied.entries()},
               {"size_bytes", copied.size_bytes()},
               {"damaged_blobs", copied.damaged_blobs()}});
  } else {
    PrintLine(absl::StrCat("copied ", Count(copied.entries(), "result"), " to ",
                           Quote(operands[0]), ", in ",
                           FormatSize(copied.size_bytes())));
  }
  if (copied.damaged_blobs() > 0) {
    Tell(absl::StrCat("left out ",
                      Count(copied.damaged_blobs(), "damaged blob"),
                      "; run `hasrun admin check --read all --repair`"));
  }
  return 0;
}

absl::StatusOr<int> Quota(Arguments arguments) {
  Flags flags("hasrun admin quota", "[NAMESPACE]",
              "Shows what namespaces hold, or changes one's settings.");
  std::string size;
  std::vector<std::string> others;
  bool alone = false;
  bool json = false;
  flags.Text("--size", "SIZE|none", size, "Set its quota");
  flags.List("--read-through", "NAMESPACE", others,
             "Have it also use this one's results; replaces the earlier list");
  flags.Switch("--no-read-through", alone, "Have it use only its own results");
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const auto names, flags.Parse(arguments));
  v1::ConfigureNamespaceRequest change;
  if (!size.empty()) {
    const absl::StatusOr<uint64_t> size_bytes =
        size == "none" ? 0 : ParseSize(size);
    RETURN_IF_ERROR(Annotate(size_bytes.status(), "--size"));
    if (*size_bytes == 0 && size != "none") {
      return InvalidArgument("a quota can't be 0; --size none removes it");
    }
    change.set_quota_bytes(*size_bytes);
  }
  if (alone && !others.empty()) {
    return InvalidArgument(
        "give --read-through or --no-read-through, not both");
  }
  if (alone) change.mutable_read_through();
  for (const std::string& other : others)
    change.mutable_read_through()->add_names(ValidUtf8(other));
  const bool changes = change.has_quota_bytes() || change.has_read_through();
  if (names.size() > 1 || (changes && (names.empty() || names[0].empty()))) {
    return InvalidArgument("name one namespace, such as 'default'");
  }
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  if (names.empty()) {
    ASSIGN_OR_RETURN(const auto all, ListNamespaces(client));
    PrintNamespaces(all, json);
    return 0;
  }
  v1::GetNamespaceRequest question;
  question.set_namespace_name(ValidUtf8(names[0]));
  change.set_namespace_name(question.namespace_name());
  ASSIGN_OR_RETURN(
      const v1::Namespace one,
      changes ? client.Call(&v1::Admin::Stub::ConfigureNamespace, change)
              : client.Call(&v1::Admin::Stub::GetNamespace, question));
  PrintNamespaces({one}, json);
  return 0;
}

}  // namespace hasrun::cli
