// This process's variables, user and host.
#ifndef HASRUN_CLIENT_SRC_BASE_ENVIRONMENT_H_
#define HASRUN_CLIENT_SRC_BASE_ENVIRONMENT_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace hasrun {

using Variables = std::map<std::string, std::string>;

Variables CurrentVariables();

// "" if unset.
std::string GetVariable(const char* name);
std::string GetVariable(const Variables& variables, const std::string& name);

std::string HomeDirectory();
std::string HostName();
std::string UserName();

// The directories of a PATH, in order. An empty one stands for ".".
std::vector<std::string> SearchDirectories(const Variables& variables);

// Where a shell would find the program `name`, which has no slash.
std::optional<std::string> FindProgram(absl::string_view name,
                                       absl::Span<const std::string> search);

// Null-terminated pointers into `strings`, as execve takes them.
std::vector<char*> ToArgumentVector(std::vector<std::string>& strings);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_ENVIRONMENT_H_
