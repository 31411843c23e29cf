// Paths as text. Only RealPath and ResolveParent touch the disk.
#ifndef HASRUN_CLIENT_SRC_BASE_PATHS_H_
#define HASRUN_CLIENT_SRC_BASE_PATHS_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hasrun {

// `path` from `base`. An absolute `path` wins, and an empty one gives `base`.
std::string JoinPath(absl::string_view base, absl::string_view path);

// "/a/b" gives "/a" and "b"; "/a" gives "/" and "a"; "a" gives "" and "a".
absl::string_view ParentOf(absl::string_view path);
absl::string_view NameOf(absl::string_view path);

// Whether `path` is `directory` or lies below it.
bool IsWithin(absl::string_view path, absl::string_view directory);

// The rest of `path` below `directory`, which it is within; "" for itself.
absl::string_view PathBelow(absl::string_view path,
                            absl::string_view directory);

// The way from one clean absolute path to another, with ".." as needed.
std::string RelativePath(absl::string_view path, absl::string_view from);

// Whether one of the path's names is `name`.
bool HasComponent(absl::string_view path, absl::string_view name);

// An absolute path without ".", doubled or trailing slashes. ".." stays, since
// only the disk knows where it leads.
std::string CleanPath(absl::string_view path);

std::optional<std::string> RealPath(const std::string& path);

// A clean absolute path with every symlink resolved but a last one. The part
// that doesn't exist yet stays as it is.
std::string ResolveParent(const std::string& path);

absl::StatusOr<std::string> ReadLink(const std::string& path);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_PATHS_H_
