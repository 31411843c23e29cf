#include "tests/faults/faulty_disk.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "tests/support/testing.h"

namespace hasrun {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables): system calls have no `this`.
std::mutex disk_mutex;
std::atomic<FaultyDisk*> disk = nullptr;
thread_local bool has_turn = false;
// NOLINTEND(*-avoid-non-const-global-variables)

// Holds the disk still. This thread's calls go unwatched meanwhile.
class Turn {
 public:
  Turn() : nested_(std::exchange(has_turn, true)) {
    if (!nested_) disk_mutex.lock();
  }
  ~Turn() {
    has_turn = nested_;
    if (!nested_) disk_mutex.unlock();
  }

 private:
  bool nested_;
};

std::string LinkOf(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

std::string PartlyWritten(const std::string& synced, std::string now,
                          std::mt19937_64& luck) {
  if (!now.starts_with(synced)) return luck() % 2 == 0 ? synced : now;
  const size_t size_bytes = now.size();
  now.resize(synced.size() + luck() % (size_bytes - synced.size() + 1));
  if (luck() % 4 == 0) now.resize(size_bytes);
  return now;
}

}  // namespace

FaultyDisk::FaultyDisk(std::string root) : root_(std::move(root)) {
  const Turn turn;
  RememberAll(Track(root_).value_or(0));
  disk = this;
}

FaultyDisk::~FaultyDisk() {
  const Turn turn;
  disk = nullptr;
}

std::optional<ino_t> FaultyDisk::Track(const std::string& path) {
  absl::StatusOr<Descriptor> handle = Open(path, O_RDONLY);
  struct stat status;
  if (!handle.ok() || fstat(handle->get(), &status) != 0) return std::nullopt;
  inodes_.try_emplace(status.st_ino,
                      Inode{*std::move(handle), S_ISDIR(status.st_mode)});
  return status.st_ino;
}

FaultyDisk::Entries FaultyDisk::List(const Inode& directory) {
  const std::string path = LinkOf(directory.handle.get()) + "/";
  Entries entries;
  for (const std::string& name :
       ListDirectory(path).value_or(std::vector<std::string>())) {
    if (const std::optional<ino_t> child = Track(path + name)) {
      entries[name] = *child;
    }
  }
  return entries;
}

const FaultyDisk::Inode& FaultyDisk::Remember(ino_t number) {
  Inode& inode = inodes_.at(number);
  if (inode.is_directory) {
    inode.entries = List(inode);
  } else {
    inode.content = ReadTestFile(LinkOf(inode.handle.get()));
  }
  return inode;
}

void FaultyDisk::RememberAll(ino_t number) {
  for (const auto& [name, child] : Remember(number).entries) RememberAll(child);
}

void FaultyDisk::Restore(ino_t number, const std::string& path,
                         std::mt19937_64* luck) {
  const Inode& inode = inodes_.at(number);
  if (inode.is_directory) {
    ASSERT_OK(MakeDirectories(path));
    Entries entries = inode.entries;
    if (luck != nullptr) {
      const Entries now = List(inode);
      std::erase_if(entries, [&](const auto& entry) {
        return !now.contains(entry.first) && (*luck)() % 2 == 0;
      });
      for (const auto& [name, child] : now) {
        if ((*luck)() % 2 == 0) entries[name] = child;
      }
    }
    for (const auto& [name, child] : entries) {
      Restore(child, absl::StrCat(path, "/", name), luck);
    }
    return;
  }
  struct stat status;
  ASSERT_EQ(fstat(inode.handle.get(), &status), 0);
  if (luck != nullptr &&
      std::cmp_not_equal(status.st_size, inode.content.size())) {
    const std::string now = ReadTestFile(LinkOf(inode.handle.get()));
    WriteTestFile(path, PartlyWritten(inode.content, now, *luck));
  } else if (luck != nullptr || status.st_nlink > 0 ||
             !absl::StrContains(path, "/blobs/")) {
    WriteTestFile(path, inode.content);
  }
}

void FaultyDisk::CutPower(const std::string& image, std::mt19937_64* luck) {
  const Turn turn;
  Restore(Track(root_).value_or(0), image, luck);
}

void FaultyDisk::SetHook(Hook hook) {
  const Turn turn;
  hook_ = std::move(hook);
}

void FaultyDisk::IgnoreSyncs(const std::optional<std::string>& pattern) {
  const Turn turn;
  ignored_syncs_ = pattern;
}

int FaultyDisk::sync_count() const {
  const Turn turn;
  return sync_count_;
}

void FaultyDisk::SetFreeBytes(std::optional<uint64_t> free_bytes) {
  const Turn turn;
  free_bytes_ = free_bytes;
}

int FaultyDisk::Judge(const DiskCall& call) {
  if (const int error = hook_ ? hook_(call) : 0; error != 0) return error;
  if (call.kind == DiskCall::Kind::kWrite && free_bytes_ == 0) {
    // Opening what exists takes no room.
    if (call.name == nullptr || access(call.name, F_OK) != 0) return ENOSPC;
  }
  if (call.kind != DiskCall::Kind::kSync) return 0;
  ++sync_count_;
  if (!ignored_syncs_ ||
      !testing::Value(call.Path(), testing::ContainsRegex(*ignored_syncs_))) {
    Remember(Track(LinkOf(call.fd)).value_or(0));
  }
  // What is remembered stands in for the real disk.
  return kSkipCall;
}

int BeforeDiskCall(const DiskCall& call) {
  if (disk == nullptr || has_turn) return 0;
  const std::string path = call.Path();
  if (!path.starts_with('/')) return 0;
  const Turn turn;
  FaultyDisk* const current = disk;
  if (current == nullptr || !path.starts_with(current->root_)) return 0;
  return current->Judge(call);
}

uint64_t ReportedFreeBytes(const char* path, uint64_t free_bytes) {
  const Turn turn;
  const FaultyDisk* const current = disk;
  if (current == nullptr || !absl::StartsWith(path, current->root_)) {
    return free_bytes;
  }
  return current->free_bytes_.value_or(free_bytes);
}

}  // namespace hasrun
