#include "tests/server/faulty_disk.h"

#include <dlfcn.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <mutex>

#include "tests/support/testing.h"

namespace hasrun {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables): system calls have no `this`.
std::recursive_mutex disk_mutex;
FaultyDisk* disk = nullptr;
std::atomic<bool> disk_is_full = false;
// NOLINTEND(*-avoid-non-const-global-variables)

std::string LinkOf(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

std::string PathOf(int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink(LinkOf(fd), ignored);
}

}  // namespace

FaultyDisk::FaultyDisk(std::string root) : root_(std::move(root)) {
  const std::lock_guard lock(disk_mutex);
  disk = this;
}

FaultyDisk::~FaultyDisk() {
  const std::lock_guard lock(disk_mutex);
  disk = nullptr;
  disk_is_full = false;
}

std::optional<ino_t> FaultyDisk::Track(const std::string& path) {
  absl::StatusOr<Descriptor> handle = Open(path, O_RDONLY);
  struct stat status;
  if (!handle.ok() || fstat(handle->get(), &status) != 0) return std::nullopt;
  inodes_.try_emplace(status.st_ino,
                      Inode{*std::move(handle), S_ISDIR(status.st_mode)});
  return status.st_ino;
}

void FaultyDisk::Remember(const std::string& path) {
  const std::optional<ino_t> number = Track(path);
  if (!number) return;
  Inode& inode = inodes_[*number];
  if (!inode.is_directory) {
    inode.content = ReadTestFile(path);
    return;
  }
  inode.entries.clear();
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (const std::optional<ino_t> child = Track(entry.path())) {
      inode.entries[entry.path().filename()] = *child;
    }
  }
}

void FaultyDisk::Restore(ino_t number, const std::string& path) {
  const Inode& inode = inodes_[number];
  if (inode.is_directory) {
    ASSERT_OK(MakeDirectories(path));
    for (const auto& [name, child] : inode.entries) {
      Restore(child, absl::StrCat(path, "/", name));
    }
    return;
  }
  struct stat status;
  ASSERT_EQ(fstat(inode.handle.get(), &status), 0);
  if (status.st_nlink > 0 || !absl::StrContains(path, "/blobs/")) {
    WriteTestFile(path, inode.content);
  }
}

void FaultyDisk::CutPower(const std::string& image) {
  const std::lock_guard lock(disk_mutex);
  Restore(Track(root_).value_or(0), image);
}

void FaultyDisk::IgnoreSyncs(std::function<bool(const std::string&)> which) {
  const std::lock_guard lock(disk_mutex);
  ignored_ = std::move(which);
}

int FaultyDisk::sync_count() const {
  const std::lock_guard lock(disk_mutex);
  return sync_count_;
}

void FaultyDisk::SetFreeBytes(std::optional<uint64_t> free_bytes) {
  const std::lock_guard lock(disk_mutex);
  free_bytes_ = free_bytes;
  disk_is_full = free_bytes == 0;
}

void FaultyDisk::NoteSync(int fd) {
  const std::lock_guard lock(disk_mutex);
  if (disk == nullptr) return;
  const std::string path = PathOf(fd);
  if (!absl::StartsWith(path, disk->root_)) return;
  ++disk->sync_count_;
  if (!disk->ignored_ || !disk->ignored_(path)) disk->Remember(LinkOf(fd));
}

bool FaultyDisk::RefusesWrite(int fd) {
  return disk_is_full && FreeBytes(PathOf(fd)) == 0;
}

std::optional<uint64_t> FaultyDisk::FreeBytes(const std::string& path) {
  const std::lock_guard lock(disk_mutex);
  if (disk == nullptr || !absl::StartsWith(path, disk->root_)) return {};
  return disk->free_bytes_;
}

}  // namespace hasrun

// NOLINTBEGIN: these are the C library's names and signatures.
extern "C" {

int fsync(int fd) {
  hasrun::FaultyDisk::NoteSync(fd);
  return syscall(SYS_fsync, fd);
}

int fdatasync(int fd) {
  hasrun::FaultyDisk::NoteSync(fd);
  return syscall(SYS_fdatasync, fd);
}

ssize_t write(int fd, const void* bytes, size_t count) {
  if (!hasrun::FaultyDisk::RefusesWrite(fd)) {
    return syscall(SYS_write, fd, bytes, count);
  }
  errno = ENOSPC;
  return -1;
}

int statvfs(const char* path, struct statvfs* status) noexcept {
  static const auto real =
      reinterpret_cast<decltype(&statvfs)>(dlsym(RTLD_NEXT, "statvfs"));
  const int result = real(path, status);
  if (const auto free_bytes = hasrun::FaultyDisk::FreeBytes(path)) {
    status->f_bavail = status->f_bfree = *free_bytes / status->f_frsize;
  }
  return result;
}
}
// NOLINTEND
