#include "client/src/base/paths.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

std::string JoinPath(absl::string_view base, absl::string_view path) {
  if (path.empty()) return std::string(base);
  if (base.empty() || path.front() == '/') return std::string(path);
  return absl::StrCat(base, base.back() == '/' ? "" : "/", path);
}

absl::string_view ParentOf(absl::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == absl::string_view::npos) return "";
  return path.substr(0, slash == 0 ? 1 : slash);
}

absl::string_view NameOf(absl::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

bool IsWithin(absl::string_view path, absl::string_view directory) {
  return !directory.empty() && absl::StartsWith(path, directory) &&
         (path.size() == directory.size() || path[directory.size()] == '/' ||
          directory == "/");
}

absl::string_view PathBelow(absl::string_view path,
                            absl::string_view directory) {
  return absl::StripPrefix(path.substr(directory.size()), "/");
}

std::string RelativePath(absl::string_view path, absl::string_view from) {
  std::string up;
  for (; !IsWithin(path, from); from = ParentOf(from)) up = JoinPath(up, "..");
  const std::string relative = JoinPath(up, PathBelow(path, from));
  return relative.empty() ? "." : relative;
}

bool HasComponent(absl::string_view path, absl::string_view name) {
  for (size_t at = path.find(name); at != absl::string_view::npos;
       at = path.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || path[at - 1] == '/') &&
        (end == path.size() || path[end] == '/')) {
      return true;
    }
  }
  return false;
}

std::string CleanPath(absl::string_view path) {
  std::string clean;
  clean.reserve(path.size());
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    if (name.empty() || name == ".") continue;
    clean.append(1, '/').append(name.data(), name.size());
  }
  return clean.empty() ? "/" : clean;
}

std::optional<std::string> RealPath(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  if (realpath(path.c_str(), buffer.data()) == nullptr) return std::nullopt;
  return std::string(buffer.data());
}

std::string ResolveParent(const std::string& path) {
  if (path == "/") return path;
  const std::string parent(ParentOf(path));
  std::optional<std::string> real = RealPath(parent);
  if (!real) real = ResolveParent(parent);
  return NameOf(path) == ".." ? std::string(ParentOf(*real))
                              : JoinPath(*real, NameOf(path));
}

absl::StatusOr<std::string> ReadLink(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = readlink(path.c_str(), buffer.data(), buffer.size());
  if (size < 0) return ERRNO_ERROR("reading the link ", Quote(path));
  return std::string(buffer.data(), size);
}

}  // namespace hasrun
