// hasrun admin token create, list and revoke.
#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/cli/admin/admin.h"
#include "client/cli/admin/admin_client.h"
#include "client/cli/flags.h"
#include "client/cli/printing.h"
#include "client/cli/token_text.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "hasrun/v1/access.grpc.pb.h"

namespace hasrun::cli {
namespace {

absl::StatusOr<int64_t> ParseLifetimeSeconds(const std::string& text) {
  if (text == "never") return 0;
  const absl::StatusOr<absl::Duration> lifetime = ParseDuration(text);
  RETURN_IF_ERROR(Annotate(lifetime.status(), "--expires"));
  if (*lifetime >= absl::Seconds(1)) return absl::ToInt64Seconds(*lifetime);
  return InvalidArgument("--expires takes a second or more, or 'never'");
}

absl::StatusOr<v1::CreateTokenRequest> ParseCreateRequest(Flags& flags,
                                                          Arguments arguments) {
  std::string role_name = "writer";
  std::string expires = "1y";
  std::vector<std::string> namespaces;
  bool all_namespaces = false;
  flags.Text("--role", "ROLE", role_name, "reader, writer (default) or admin");
  flags.List("--namespace", "NAME", namespaces,
             "Where it is valid; may be repeated (default: yours)");
  flags.Switch("--all-namespaces", all_namespaces, "Make it valid everywhere");
  flags.Text("--expires", "DURATION", expires,
             "Such as 12h, 90d or never (default: 1y)");
  ASSIGN_OR_RETURN(const std::vector<std::string> users,
                   flags.Parse(arguments));
  if (users.size() != 1) {
    return InvalidArgument(
        "name one user, as in 'hasrun admin token create alice'");
  }
  v1::Token::Role role{};
  if (!v1::Token::Role_Parse(absl::AsciiStrToUpper(role_name), &role)) {
    return InvalidArgument(Quote(role_name),
                           " is not a role; write reader, writer or admin");
  }
  v1::CreateTokenRequest request;
  request.set_user(ValidUtf8(users.front()));
  request.set_role(role);
  for (const std::string& list : namespaces) {
    for (const absl::string_view name : absl::StrSplit(list, ',')) {
      request.add_namespaces(ValidUtf8(absl::StripAsciiWhitespace(name)));
    }
  }
  request.set_all_namespaces(all_namespaces);
  ASSIGN_OR_RETURN(const int64_t lifetime, ParseLifetimeSeconds(expires));
  request.set_lifetime_seconds(lifetime);
  return request;
}

absl::StatusOr<int> TokenCreate(Arguments arguments) {
  Flags flags("hasrun admin token create", "USER",
              "Prints a join string, for 'hasrun login' or HASRUN_TOKEN. It "
              "can't be shown again.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(v1::CreateTokenRequest request,
                   ParseCreateRequest(flags, arguments));
  JoinString join{.secret = NewSecret(RoleName(request.role()))};
  request.set_secret_sha256(std::string(Hash::Of(join.secret).bytes()));
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(const v1::CreateTokenResponse made,
                   client.Call(&v1::Access::Stub::CreateToken, request));
  RETURN_IF_ERROR(CheckServerAddress(made.address()));
  join.address = made.address();
  if (!made.pin().empty()) {
    ASSIGN_OR_RETURN(join.pin, Hash::FromBytes(made.pin()));
  }
  if (json) {
    Json token = ToJson(made.token());
    token["join_string"] = join.ToString();
    PrintJson(token);
  } else {
    Tell(absl::StrCat("made token ", Printable(made.token().id()), ": ",
                      DescribeToken(made.token())));
    PrintLine(join.ToString());
  }
  return 0;
}

absl::StatusOr<std::vector<v1::Token>> AllTokens(const AdminClient& client) {
  std::vector<v1::Token> tokens;
  v1::ListTokensRequest request;
  request.set_page_size(1000);
  do {
    ASSIGN_OR_RETURN(const v1::ListTokensResponse page,
                     client.Call(&v1::Access::Stub::ListTokens, request));
    tokens.insert(tokens.end(), page.tokens().begin(), page.tokens().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return tokens;
}

std::string FormatExpiry(const v1::Token& token) {
  if (token.expires_unix_seconds() == 0) return "never";
  const absl::Time expiry = absl::FromUnixSeconds(token.expires_unix_seconds());
  return FormatInstant(expiry) + (expiry <= absl::Now() ? " (expired)" : "");
}

absl::StatusOr<int> TokenList(Arguments arguments) {
  Flags flags("hasrun admin token list", "",
              "Lists the tokens that you manage, by user.");
  bool json = false;
  flags.Switch("--json", json, "Print JSON");
  RETURN_IF_ERROR(flags.ParseOptionsOnly(arguments));
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(std::vector<v1::Token> tokens, AllTokens(client));
  std::ranges::sort(tokens, {}, [](const v1::Token& token) {
    return std::tuple(token.user(), token.created_unix_seconds());
  });
  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"ID", "USER", "ROLE", "NAMESPACES", "EXPIRES"}};
  for (const v1::Token& token : tokens) {
    list.push_back(ToJson(token));
    rows.push_back({Printable(token.id()), Printable(token.user()),
                    RoleName(token.role()), FormatNamespaces(token),
                    FormatExpiry(token)});
  }
  json ? PrintJson(list) : PrintTable(rows);
  return 0;
}

absl::StatusOr<int> TokenRevoke(Arguments arguments) {
  Flags flags(
      "hasrun admin token revoke", "[ID]",
      "Ends a token at once, with its transfers. What it stored stays.");
  std::string user;
  bool json = false;
  flags.Text("--user", "NAME", user, "Revoke all of this user's tokens");
  flags.Switch("--json", json, "Print JSON");
  ASSIGN_OR_RETURN(const std::vector<std::string> ids, flags.Parse(arguments));
  if (ids.size() != (user.empty() ? 1 : 0)) {
    return InvalidArgument(
        "give one id from 'hasrun admin token list', or --user NAME");
  }
  v1::RevokeTokensRequest request;
  request.set_user(ValidUtf8(user));
  if (!ids.empty()) {
    // Whoever finds a leaked join string may well paste that.
    const absl::StatusOr<JoinString> join = JoinString::Parse(ids.front());
    request.set_id(join.ok() ? TokenId(Hash::Of(join->secret))
                             : ValidUtf8(ids.front()));
  }
  ASSIGN_OR_RETURN(const AdminClient client, AdminClient::Connect());
  ASSIGN_OR_RETURN(const v1::RevokeTokensResponse response,
                   client.Call(&v1::Access::Stub::RevokeTokens, request));
  if (json) {
    PrintJson({{"revoked", response.revoked()}});
  } else {
    PrintLine("Revoked " + Count(response.revoked(), "token") + ".");
  }
  return 0;
}

constexpr Subcommand kTokenCommands[] = {
    {"create", "Make a token, and print its join string", TokenCreate},
    {"list", "List tokens", TokenList},
    {"revoke", "End a token at once", TokenRevoke},
};

}  // namespace

absl::StatusOr<int> TokenCommand(Arguments arguments) {
  return Dispatch("hasrun admin token", kTokenCommands, arguments);
}

}  // namespace hasrun::cli
