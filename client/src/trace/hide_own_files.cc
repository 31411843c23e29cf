#include "client/src/trace/hide_own_files.h"

#include <dirent.h>

#include <cstring>
#include <string>

#include "client/src/config/workspace.h"

namespace hasrun {

void HideOwnFiles(Tracee& tracee, uint64_t address, size_t size_bytes) {
  constexpr size_t kLengthAt = offsetof(dirent64, d_reclen);
  constexpr size_t kNameAt = offsetof(dirent64, d_name);
  std::string records(size_bytes, '\0');
  if (!tracee.Read(address, records.data(), size_bytes)) return;
  std::string kept;
  size_t last = 0;
  uint16_t length = 0;
  for (size_t at = 0; at + kNameAt < size_bytes; at += length) {
    std::memcpy(&length, &records[at + kLengthAt], sizeof length);
    if (length == 0) return;
    if (IsOwnName(&records[at + kNameAt])) continue;
    last = kept.size();
    kept.append(records, at, length);
  }
  if (kept.empty() || kept.size() == size_bytes) return;
  // The last record takes up the room, so that the call's result stays right.
  length = static_cast<uint16_t>(size_bytes - last);
  std::memcpy(&kept[last + kLengthAt], &length, sizeof length);
  kept.resize(size_bytes);
  tracee.Write(address, kept);
}

}  // namespace hasrun
