#include "client/src/config/server_choice.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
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

// Addresses get printed, and a join string in their place would be too.
absl::Status CheckHoldsNoSecret(absl::string_view address) {
  if (!absl::StrContains(address, "hasrun://")) return absl::OkStatus();
  return InvalidArgument(
      "the server is set to a join string; give that to 'hasrun login' or in "
      "HASRUN_TOKEN, and name a server as HOST:PORT");
}

absl::Status UseTokenVariable(const std::string& text, ServerSettings& server) {
  const absl::StatusOr<JoinString> login = JoinString::Parse(text);
  RETURN_IF_ERROR(Annotate(login.status(), "HASRUN_TOKEN"));
  if (server.address.empty()) server.address = login->address;
  if (!UsesTls(server.address)) return absl::OkStatus();
  // A pin knows the server by its key, at whatever address.
  if (!login->pin && !absl::EqualsIgnoreCase(server.address, login->address)) {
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
    return absl::EqualsIgnoreCase(login.address, address);
  });
  return found == logins.end() ? std::nullopt : std::optional(*found);
}

absl::StatusOr<std::string> ChooseFromFiles(
    const NamedServers& named, const std::vector<JoinString>& logins) {
  RETURN_IF_ERROR(CheckHoldsNoSecret(named.by_user.value_or("")));
  std::string users = CanonicalAddress(
      named.by_user.value_or(logins.empty() ? "" : logins.back().address));
  if (!named.by_project) return users;
  std::string projects = CanonicalAddress(*named.by_project);
  RETURN_IF_ERROR(Annotate(CheckHoldsNoSecret(projects), named.project_origin));
  // A cloned project must not be able to send the user's results elsewhere.
  if (projects.empty() || projects == users || LoginFor(logins, projects)) {
    return projects;
  }
  return InvalidArgument(
      named.project_origin,
      ": a project can only choose a server that you use, and you haven't "
      "logged in to ",
      Quote(projects),
      "; run 'hasrun login', or set HASRUN_SERVER to the one that you want");
}

}  // namespace

absl::Status ChooseServer(const NamedServers& named, ServerSettings& server) {
  server.address = CanonicalAddress(GetVariable("HASRUN_SERVER"));
  RETURN_IF_ERROR(CheckHoldsNoSecret(server.address));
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
  address = absl::StripAsciiWhitespace(address);
  absl::ConsumePrefix(&address, "https://");
  if (UsesTls(address)) absl::ConsumeSuffix(&address, "/");
  return std::string(address);
}

}  // namespace hasrun
