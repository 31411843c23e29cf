// Tokens as the commands show them.
#ifndef HASRUN_CLIENT_CLI_TOKEN_TEXT_H_
#define HASRUN_CLIENT_CLI_TOKEN_TEXT_H_

#include <string>

#include "client/cli/json.h"
#include "hasrun/v1/access.pb.h"

namespace hasrun::cli {

// "writer".
std::string RoleName(v1::Token::Role role);
// "lab, ci" or "all namespaces".
std::string FormatNamespaces(const v1::Token& token);
// "alice, writer of lab, until 2027-04-02T10:00:00Z".
std::string DescribeToken(const v1::Token& token);
Json ToJson(const v1::Token& token);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_TOKEN_TEXT_H_
