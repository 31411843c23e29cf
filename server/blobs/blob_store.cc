#include "server/blobs/blob_store.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

CopyName CopyName::New(const Digest& digest) {
  CopyName name{digest};
  std::memcpy(&name.copy_id, RandomBytes(sizeof name.copy_id).data(),
              sizeof name.copy_id);
  return name;
}

std::optional<CopyName> CopyName::Parse(absl::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '-');
  CopyName name;
  if (parts.size() != 3 || !absl::SimpleHexAtoi(parts[2], &name.copy_id)) {
    return std::nullopt;
  }
  const auto digest = Digest::Parse(absl::StrCat(parts[0], "/", parts[1]));
  if (!digest.ok()) return std::nullopt;
  name.digest = *digest;
  return name;
}

std::string CopyName::ToString() const {
  return absl::StrCat(digest.hash().ToString(), "-", digest.size_bytes(), "-",
                      absl::Hex(copy_id, absl::kZeroPad16));
}

absl::StatusOr<LocalDisk> MeasureLocalDisk(const std::string& directory) {
  struct statvfs disk;
  if (statvfs(directory.c_str(), &disk) != 0) {
    return ERRNO_ERROR("measuring ", Quote(directory));
  }
  return LocalDisk{disk.f_blocks * disk.f_frsize,
                   disk.f_bavail * disk.f_frsize};
}

uint64_t LocalDisk::DefaultMinFreeBytes() const {
  return std::min(uint64_t{1} << 30, size_bytes / 20);
}

}  // namespace hasrun
