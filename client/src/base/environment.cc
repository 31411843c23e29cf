#include "client/src/base/environment.h"

#include <pwd.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "absl/strings/str_split.h"
#include "client/src/base/paths.h"

namespace hasrun {
namespace {

std::string AccountField(char* passwd::*field) {
  std::array<char, 4096> buffer;
  passwd account;
  passwd* found = nullptr;
  getpwuid_r(geteuid(), &account, buffer.data(), buffer.size(), &found);
  return found == nullptr ? "" : found->*field;
}

}  // namespace

Variables CurrentVariables() {
  Variables variables;
  for (char** assignment = environ; *assignment != nullptr; ++assignment) {
    variables.insert(std::pair<std::string, std::string>(
        absl::StrSplit(*assignment, absl::MaxSplits('=', 1))));
  }
  return variables;
}

std::string GetVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string GetVariable(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

std::string HomeDirectory() {
  const std::string home = GetVariable("HOME");
  return CleanPath(home.starts_with('/') ? home
                                         : AccountField(&passwd::pw_dir));
}

std::string HostName() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::string UserName() {
  std::string name = GetVariable("USER");
  if (name.empty()) name = AccountField(&passwd::pw_name);
  return name.empty() ? std::to_string(geteuid()) : name;
}

std::vector<std::string> SearchDirectories(const Variables& variables) {
  std::vector<std::string> directories = absl::StrSplit(
      variables.contains("PATH") ? variables.at("PATH") : "/bin:/usr/bin", ':');
  for (std::string& directory : directories) {
    if (directory.empty()) directory = '.';
  }
  return directories;
}

std::optional<std::string> FindProgram(absl::string_view name,
                                       absl::Span<const std::string> search) {
  for (const std::string& directory : search) {
    std::string path = JoinPath(directory, name);
    struct stat status;
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

std::vector<char*> ToArgumentVector(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace hasrun
