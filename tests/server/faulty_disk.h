// Stands between this process, RocksDB included, and the disk, by replacing the
// C library's calls.
#ifndef HASRUN_TESTS_SERVER_FAULTY_DISK_H_
#define HASRUN_TESTS_SERVER_FAULTY_DISK_H_

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "common/files.h"

namespace hasrun {

// Watches all below a directory, which starts empty. One at a time.
class FaultyDisk {
 public:
  explicit FaultyDisk(std::string root);
  ~FaultyDisk();

  // Writes to `image` the worst that a power cut now could leave: only the
  // bytes and directory entries that were synced, and no blob that was deleted.
  void CutPower(const std::string& image);

  // Makes the syncs of some paths do nothing, as if the code lacked them.
  void IgnoreSyncs(std::function<bool(const std::string& path)> which);
  int sync_count() const;

  // Has the disk report this much free space. With 0, writes fail too.
  void SetFreeBytes(std::optional<uint64_t> free_bytes);

  // For the replaced calls.
  static void NoteSync(int fd);
  static bool RefusesWrite(int fd);
  static std::optional<uint64_t> FreeBytes(const std::string& path);

 private:
  // As of its last sync.
  struct Inode {
    // Keeps the number from being used again.
    Descriptor handle;
    bool is_directory = false;
    std::string content;
    std::map<std::string, ino_t> entries;
  };

  std::optional<ino_t> Track(const std::string& path);
  void Remember(const std::string& path);
  void Restore(ino_t number, const std::string& path);

  std::string root_;
  std::map<ino_t, Inode> inodes_;
  std::function<bool(const std::string&)> ignored_;
  int sync_count_ = 0;
  std::optional<uint64_t> free_bytes_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_FAULTY_DISK_H_
