// Stands between this process, RocksDB included, and the disk.
#ifndef HASRUN_TESTS_FAULTS_FAULTY_DISK_H_
#define HASRUN_TESTS_FAULTS_FAULTY_DISK_H_

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>

#include "common/files.h"
#include "tests/faults/disk_calls.h"

namespace hasrun {

// Watches all below a directory, whose present content counts as synced. One at
// a time. Thread-safe.
class FaultyDisk {
 public:
  // Returns 0, or the errno that the call is to fail with. No other call starts
  // meanwhile, and its own aren't watched.
  using Hook = std::function<int(const DiskCall&)>;

  explicit FaultyDisk(std::string root);
  ~FaultyDisk();

  // Writes to `image` the worst that a power cut now could leave: only the
  // bytes and directory entries that were synced, and no blob that was deleted.
  // Given `luck`, any unsynced change to a directory may survive too, as may a
  // part of a file's unsynced bytes, or zeros in their place.
  void CutPower(const std::string& image, std::mt19937_64* luck = nullptr);

  void SetHook(Hook hook);
  // Makes the syncs of paths that match do nothing, as if the code lacked them.
  void IgnoreSyncs(const std::optional<std::string>& pattern);
  int sync_count() const;

  // Has the disk report this much free space. With 0, writes fail too.
  void SetFreeBytes(std::optional<uint64_t> free_bytes);

 private:
  friend int BeforeDiskCall(const DiskCall& call);
  friend uint64_t ReportedFreeBytes(const char* path, uint64_t free_bytes);

  using Entries = std::map<std::string, ino_t>;
  // As of its last sync.
  struct Inode {
    // Keeps the number from being used again.
    Descriptor handle;
    bool is_directory = false;
    std::string content;
    Entries entries;
  };

  int Judge(const DiskCall& call);
  std::optional<ino_t> Track(const std::string& path);
  Entries List(const Inode& directory);
  const Inode& Remember(ino_t number);
  void RememberAll(ino_t number);
  void Restore(ino_t number, const std::string& path, std::mt19937_64* luck);

  std::string root_;
  std::map<ino_t, Inode> inodes_;
  Hook hook_;
  std::optional<std::string> ignored_syncs_;
  int sync_count_ = 0;
  std::optional<uint64_t> free_bytes_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_FAULTS_FAULTY_DISK_H_
