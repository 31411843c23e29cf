#include "client/src/base/file_system.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdint>

namespace hasrun {

FileSystem FileSystemAt(const std::string& path) {
  constexpr uint32_t kZfsMagic = 0x2FC12FC1;
  struct statfs status;
  if (statfs(path.c_str(), &status) != 0) return FileSystem::kOther;
  switch (static_cast<uint32_t>(status.f_type)) {
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case kZfsMagic:
      return FileSystem::kLocalDisk;
    case TMPFS_MAGIC:
    case RAMFS_MAGIC:
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
      return FileSystem::kInMemory;
    default:
      return FileSystem::kOther;
  }
}

}  // namespace hasrun
