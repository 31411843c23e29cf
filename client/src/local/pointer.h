// The small file that a lazy hit leaves beside an output's path. It stands for
// the output for as long as nothing is at the path itself. The format is in
// docs/formats.md.
#ifndef HASRUN_CLIENT_SRC_LOCAL_POINTER_H_
#define HASRUN_CLIENT_SRC_LOCAL_POINTER_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hasrun/entry.h"

namespace hasrun {

inline constexpr absl::string_view kPointerSuffix = ".hasrun";

struct Pointer {
  // Never a symlink.
  Output::Kind kind = Output::Kind::kFile;
  Digest digest;
  // The declared fingerprint of the step that makes it, and its summary.
  Fingerprint step;
  std::string summary;
  // Where the bytes are, if not in the cache.
  std::string uri;

  Output ToOutput(std::string name) const;
  std::string Encode() const;
  static absl::StatusOr<Pointer> Decode(absl::string_view text);
};

std::string PointerPathFor(absl::string_view path);

// The name that a pointer file called `name` would stand for, if any.
std::optional<absl::string_view> PointedName(absl::string_view name);

// Nothing if no file is at `pointer_path`, or one that is no pointer.
std::optional<Pointer> ReadPointer(const std::string& pointer_path);

// Removes the pointer for `path`, if there is one.
void DropPointer(absl::string_view path);

// For a path that doesn't exist: the topmost part of it that doesn't, which is
// where a pointer would stand in.
std::string TopmostMissing(std::string path);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_POINTER_H_
