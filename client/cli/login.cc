// The commands about who the user is: login, logout and whoami.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/cli/printing.h"
#include "client/cli/token_text.h"
#include "client/src/config/logins.h"
#include "client/src/config/server_choice.h"
#include "client/src/transport/remote_access.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::cli {
namespace {

std::string ReadJoinText() {
  if (isatty(STDIN_FILENO) != 0) {
    const char* typed = getpass("Paste the join string (it won't show): ");
    return typed == nullptr ? "" : typed;
  }
  std::string text(65536, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stdin));
  return text;
}

std::string NameOf(const ServerSettings& server) {
  return server.address.empty() ? "the private daemon"
                                : Printable(server.address);
}

absl::StatusOr<ServerSettings> ServerInUseHere() {
  ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Find(""));
  ASSIGN_OR_RETURN(const Settings settings, LoadSettings(workspace));
  return settings.server;
}

}  // namespace

absl::StatusOr<int> Login(Arguments arguments) {
  Flags flags("hasrun login", "[JOIN_STRING]",
              "Checks a join string and keeps it, which makes its server the "
              "default. Without one, reads it from standard input, so that it "
              "stays out of the shell's history.");
  ASSIGN_OR_RETURN(const std::vector<std::string> words,
                   flags.Parse(arguments));
  const bool from_stdin = words.empty() || words.front() == "-";
  ASSIGN_OR_RETURN(const JoinString login,
                   JoinString::Parse(from_stdin ? ReadJoinText()
                                                : absl::StrJoin(words, "")));
  SilenceTransportLog();
  Activity activity;
  Remote remote({.address = login.address, .login = login}, activity);
  // An operator may have started the daemon a moment ago.
  remote.set_patience(absl::Seconds(2));
  ASSIGN_OR_RETURN(const v1::GetCallerResponse caller,
                   GetCaller(remote.connection()));
  RETURN_IF_ERROR(WriteLogin(login.address, login));
  PrintLine(absl::StrCat("Logged in to ", login.address, " as ",
                         DescribeToken(caller.token()), "."));
  if (const auto used = ServerInUseHere();
      used.ok() && (!used->login || used->login->secret != login.secret)) {
    Tell(
        absl::StrCat("commands here won't use this login: HASRUN_SERVER, "
                     "HASRUN_TOKEN or a config's 'server' chooses ",
                     NameOf(*used)));
  }
  return 0;
}

absl::StatusOr<int> Logout(Arguments arguments) {
  Flags flags("hasrun logout", "[HOST:PORT]",
              "Forgets the login for a server, by default the latest. The "
              "token stays valid until an admin revokes it.");
  ASSIGN_OR_RETURN(const std::vector<std::string> words,
                   flags.Parse(arguments));
  if (words.size() > 1) return InvalidArgument("logout takes one address");
  ASSIGN_OR_RETURN(const std::vector<JoinString> logins, ReadLogins());
  if (logins.empty()) return FailedPrecondition("you aren't logged in");
  std::vector<std::string> known;
  known.reserve(logins.size());
  for (const JoinString& login : logins) known.push_back(login.address);
  const std::string address =
      words.empty() ? known.back() : CanonicalAddress(words.front());
  if (std::ranges::none_of(known, [&](const std::string& list) {
        return ShareAddress(list, address);
      })) {
    return InvalidArgument("you aren't logged in there, but to ",
                           absl::StrJoin(known, " and "));
  }
  RETURN_IF_ERROR(WriteLogin(address, std::nullopt));
  PrintLine(absl::StrCat("Logged out of ", address, "."));
  return 0;
}

absl::StatusOr<int> WhoAmI(Arguments arguments) {
  Flags flags("hasrun whoami", "",
              "Shows the server, token and namespaces in use here.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  RETURN_IF_ERROR(flags.ParseOptionsOnly(arguments));
  ASSIGN_OR_RETURN(Invocation* const invocation, Begin());
  Session& session = *invocation->session;
  ASSIGN_OR_RETURN(const v1::GetCallerResponse caller,
                   GetCaller(session.connection()));
  const std::vector<std::string> readable(caller.readable_namespaces().begin(),
                                          caller.readable_namespaces().end());
  if (json) {
    PrintJson({{"server", ValidUtf8(session.settings.server.address)},
               {"token", caller.has_token() ? ToJson(caller.token()) : Json()},
               {"readable_namespaces", readable}});
    return 0;
  }
  PrintTable(
      {{"Server", NameOf(session.settings.server)},
       {"Token", caller.has_token() ? Printable(caller.token().id()) + ": " +
                                          DescribeToken(caller.token())
                                    : "none needed"},
       {"Namespace", Printable(absl::StrJoin(readable, ", then "))}});
  return 0;
}

}  // namespace hasrun::cli
