#include "client/cli/token_text.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/printing.h"
#include "common/text.h"

namespace hasrun::cli {

std::string RoleName(v1::Token::Role role) {
  return absl::AsciiStrToLower(v1::Token::Role_Name(role));
}

std::string FormatNamespaces(const v1::Token& token) {
  return token.namespaces().empty()
             ? "all namespaces"
             : Printable(absl::StrJoin(token.namespaces(), ", "));
}

std::string DescribeToken(const v1::Token& token) {
  const int64_t expiry = token.expires_unix_seconds();
  return absl::StrCat(
      Printable(token.user()), ", ", RoleName(token.role()), " of ",
      FormatNamespaces(token),
      expiry == 0 ? ""
                  : ", until " + FormatInstant(absl::FromUnixSeconds(expiry)));
}

Json ToJson(const v1::Token& token) {
  const auto instant = [](int64_t seconds) {
    return seconds == 0 ? Json()
                        : Json(FormatInstant(absl::FromUnixSeconds(seconds)));
  };
  const std::vector<std::string> namespaces(token.namespaces().begin(),
                                            token.namespaces().end());
  return {{"id", token.id()},
          {"user", token.user()},
          {"role", RoleName(token.role())},
          {"namespaces", namespaces},
          {"all_namespaces", namespaces.empty()},
          {"created", instant(token.created_unix_seconds())},
          {"expires", instant(token.expires_unix_seconds())}};
}

}  // namespace hasrun::cli
