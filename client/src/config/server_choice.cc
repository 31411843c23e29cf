#include "client/src/config/server_choice.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/src/config/logins.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

bool UsesTls(absl::string_view address) {
  return !address.empty() && !absl::StartsWith(address, "unix:") &&
         !absl::StartsWith(address, "http://");
}

// The canonical form of a list. What holds for the kind of its first member
// holds for all, so a token for one can't go in the clear to another.
absl::StatusOr<std::string> ParseServer(absl::string_view text) {
  // Addresses get printed, and a join string in their place would be too.
  if (absl::StrContains(text, "hasrun://")) {
    return InvalidArgument(
        "the server is set to a join string; give that to 'hasrun login' or in "
        "HASRUN_TOKEN, and name a server as HOST:PORT");
  }
  std::string list = CanonicalAddress(text);
  for (const std::string& address : SplitAddresses(list)) {
    if (UsesTls(address) != UsesTls(list) ||
        address.starts_with("unix:") != list.starts_with("unix:")) {
      return InvalidArgument("the server ", Quote(list),
                             " mixes kinds of address; write each as "
                             "HOST:PORT, or each with http://");
    }
  }
  return list;
}

bool IsAmong(absl::string_view some, absl::string_view all) {
  return std::ranges::all_of(SplitAddresses(some), [&](const std::string& one) {
    return ShareAddress(one, all);
  });
}

absl::Status UseTokenVariable(const std::string& text, ServerSettings& server) {
  const absl::StatusOr<JoinString> login = JoinString::Parse(text);
  RETURN_IF_ERROR(Annotate(login.status(), "HASRUN_TOKEN"));
  if (server.address.empty()) server.address = login->address;
  if (!UsesTls(server.address)) return absl::OkStatus();
  // A pin knows the server by its key, at whatever address.
  if (!login->pin && !IsAmong(server.address, login->address)) {
    return InvalidArgument("HASRUN_TOKEN is for ", login->address,
                           ", but HASRUN_SERVER is ", Quote(server.address),
                           "; unset one of them");
  }
  server.login = *login;
  return absl::OkStatus();
}

std::optional<JoinString> LoginFor(const std::vector<JoinString>& logins,
                                   absl::string_view address) {
  const auto found = std::ranges::find_if(logins, [&](const JoinString& login) {
    // With a pin, the others get the token only if they have the same key.
    return login.pin ? ShareAddress(address, login.address)
                     : IsAmong(address, login.address);
  });
  return found == logins.end() ? std::nullopt : std::optional(*found);
}

absl::StatusOr<std::string> ChooseFromFiles(
    const NamedServers& named, const std::vector<JoinString>& logins) {
  ASSIGN_OR_RETURN(std::string users,
                   ParseServer(named.by_user.value_or(
                       logins.empty() ? "" : logins.back().address)));
  if (!named.by_project) return users;
  absl::StatusOr<std::string> projects = ParseServer(*named.by_project);
  RETURN_IF_ERROR(Annotate(projects.status(), named.project_origin));
  // A cloned project must not be able to send the user's results elsewhere.
  if (IsAmong(*projects, users) ||
      std::ranges::any_of(logins, [&](const JoinString& login) {
        return IsAmong(*projects, login.address);
      })) {
    return projects;
  }
  return InvalidArgument(
      named.project_origin,
      ": a project can only choose a server that you use, and you haven't "
      "logged in to ",
      Quote(*projects),
      "; run 'hasrun login', or set HASRUN_SERVER to the one that you want");
}

}  // namespace

absl::Status ChooseServer(const NamedServers& named, ServerSettings& server) {
  ASSIGN_OR_RETURN(
      server.address,
      ParseServer(named.by_caller.empty() ? GetVariable("HASRUN_SERVER")
                                          : named.by_caller));
  if (const std::string token = GetVariable("HASRUN_TOKEN");
      !absl::StripAsciiWhitespace(token).empty()) {
    return UseTokenVariable(token, server);
  }
  if (!server.address.empty() && !UsesTls(server.address)) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::vector<JoinString> logins, ReadLogins());
  if (server.address.empty()) {
    ASSIGN_OR_RETURN(server.address, ChooseFromFiles(named, logins));
  }
  if (UsesTls(server.address)) server.login = LoginFor(logins, server.address);
  return absl::OkStatus();
}

std::string CanonicalAddress(absl::string_view address) {
  const std::vector<std::string> members = SplitAddresses(address);
  std::vector<absl::string_view> kept;
  for (absl::string_view one : members) {
    absl::ConsumePrefix(&one, "https://");
    if (UsesTls(one)) absl::ConsumeSuffix(&one, "/");
    if (std::ranges::count(kept, one) == 0) kept.push_back(one);
  }
  return absl::StrJoin(kept, ",");
}

}  // namespace hasrun
