#include "server/blobs/bucket/piece_cache.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace hasrun {
namespace {

constexpr char kTransit[] = "/new";

uint64_t WholeBlocks(uint64_t size_bytes) {
  return (size_bytes + 4095) / 4096 * 4096;
}

}  // namespace

// Counts for as long as the cache or a piece has it.
struct PieceCache::Room {
  Room(std::atomic<uint64_t>& account, uint64_t size_bytes)
      : account(account), size_bytes(size_bytes) {
    account += size_bytes;
  }
  ~Room() {
    if (!transit_path.empty()) unlink(transit_path.c_str());
    account -= size_bytes;
  }

  std::atomic<uint64_t>& account;
  uint64_t size_bytes;
  // Of a file that isn't kept yet.
  std::string transit_path;
};

PieceCache::PieceCache(std::string directory, const BucketOptions& options)
    : directory_(std::move(directory)),
      capacity_bytes_(options.cache_bytes),
      memory_capacity_bytes_(options.memory_bytes),
      min_free_bytes_(options.min_free_bytes) {
  RemoveRecursively(directory_ + kTransit).IgnoreError();
  MakeDirectories(directory_ + kTransit, 0700).IgnoreError();
}

std::string PieceCache::NameOf(const CopyName& copy, uint64_t number) {
  return absl::StrCat(copy.ToString(), ".", number);
}

std::string PieceCache::PathOf(absl::string_view name) const {
  return absl::StrCat(directory_, "/", name.substr(0, 2), "/", name);
}

void PieceCache::Survey(absl::FunctionRef<bool()> stop) {
  const auto list = [](const std::string& path) {
    return ListDirectory(path).value_or(std::vector<std::string>());
  };
  // The time of last use, the name and the size.
  std::vector<std::tuple<time_t, std::string, uint64_t>> found;
  for (const std::string& shard : list(directory_)) {
    if (stop()) return;
    if (shard.size() != 2) continue;
    for (std::string& name : list(absl::StrCat(directory_, "/", shard))) {
      if (struct stat status; stat(PathOf(name).c_str(), &status) == 0) {
        found.emplace_back(std::max(status.st_atime, status.st_mtime),
                           std::move(name), WholeBlocks(status.st_size));
      }
    }
  }
  std::ranges::sort(found, std::greater());
  for (auto& [time, name, size_bytes] : found) {
    const absl::MutexLock lock(&mutex_);
    if (by_name_.contains(name)) continue;
    kept_.push_front(
        {std::move(name), std::make_shared<Room>(disk_bytes_, size_bytes)});
    by_name_.emplace(kept_.front().name, kept_.begin());
  }
}

bool PieceCache::MakeRoom(uint64_t wanted_bytes) {
  uint64_t lacking_bytes = 0;
  if (const auto disk = MeasureLocalDisk(directory_); disk.ok()) {
    // The index refuses writes at half of this, so the cache goes first.
    const uint64_t needed_bytes =
        wanted_bytes +
        2 * min_free_bytes_.value_or(disk->DefaultMinFreeBytes());
    lacking_bytes = needed_bytes - std::min(needed_bytes, disk->free_bytes);
  }
  while (lacking_bytes > 0 || disk_bytes_ > capacity_bytes_) {
    std::string path;
    {
      const absl::MutexLock lock(&mutex_);
      // Unlinking one that is being read would free nothing.
      const auto idle = std::ranges::find(
          kept_, 1, [](const Kept& kept) { return kept.room.use_count(); });
      if (idle == kept_.end()) return false;
      lacking_bytes -= std::min(lacking_bytes, idle->room->size_bytes);
      path = PathOf(idle->name);
      by_name_.erase(idle->name);
      kept_.erase(idle);
    }
    unlink(path.c_str());
  }
  return true;
}

std::shared_ptr<Piece> PieceCache::Make(std::string name, uint64_t size_bytes,
                                        Use use, bool to_keep) {
  std::shared_ptr<Piece> piece;
  if (to_keep) piece = MakeOnDisk(name, size_bytes, false);
  if (!piece) piece = MakeInMemory(name, size_bytes, use);
  if (!piece) piece = MakeOnDisk(name, size_bytes, use == Use::kWritingOrStuck);
  return piece;
}

std::shared_ptr<Piece> PieceCache::MakeOnDisk(const std::string& name,
                                              uint64_t size_bytes,
                                              bool forced) {
  const auto room = std::make_shared<Room>(
      disk_bytes_, WholeBlocks(Piece::FileBytes(size_bytes)));
  if ((room->size_bytes > capacity_bytes_ || !MakeRoom(room->size_bytes)) &&
      !forced)
    return nullptr;
  room->transit_path = absl::StrCat(directory_, kTransit, "/", serial_++);
  const auto create = [&] {
    return Open(room->transit_path, O_RDWR | O_CREAT | O_TRUNC, 0600);
  };
  absl::StatusOr<Descriptor> file = create();
  // An operator may clear the cache under a running daemon.
  if (!file.ok() && MakeDirectories(directory_ + kTransit, 0700).ok())
    file = create();
  if (!file.ok()) return nullptr;
  // A full disk shows now, while memory can still stand in.
  if (fallocate(file->get(), 0, 0, static_cast<off_t>(room->size_bytes)) != 0 &&
      errno != EOPNOTSUPP) {
    return nullptr;
  }
  return std::make_shared<Piece>(name, *std::move(file), room);
}

std::shared_ptr<Piece> PieceCache::MakeInMemory(const std::string& name,
                                                uint64_t size_bytes, Use use) {
  const auto room = std::make_shared<Room>(memory_bytes_, size_bytes);
  // Slow readers mustn't hold up every upload.
  const uint64_t limit_bytes = use == Use::kReading
                                   ? memory_capacity_bytes_ / 4 * 3
                                   : memory_capacity_bytes_;
  if (memory_bytes_ > limit_bytes) return nullptr;
  Descriptor file(memfd_create("piece", MFD_CLOEXEC));
  if (!file.valid()) return nullptr;
  return std::make_shared<Piece>(name, std::move(file), room);
}

void PieceCache::Keep(const Piece& piece) {
  const auto room = std::static_pointer_cast<Room>(piece.room());
  if (room->transit_path.empty() || !piece.Save().ok()) return;
  const std::string path = PathOf(piece.name());
  mkdir(path.substr(0, path.rfind('/')).c_str(), 0700);
  if (rename(room->transit_path.c_str(), path.c_str()) != 0) return;
  room->transit_path.clear();
  const uint64_t size_bytes = WholeBlocks(Piece::FileBytes(piece.size_bytes()));
  disk_bytes_ -= std::exchange(room->size_bytes, size_bytes) - size_bytes;
  const absl::MutexLock lock(&mutex_);
  if (auto old = by_name_.extract(piece.name())) kept_.erase(old.mapped());
  kept_.push_back({piece.name(), room});
  by_name_.emplace(kept_.back().name, std::prev(kept_.end()));
}

bool PieceCache::Has(const std::string& name) const {
  return access(PathOf(name).c_str(), F_OK) == 0;
}

std::shared_ptr<Piece> PieceCache::Find(const std::string& name,
                                        uint64_t size_bytes) {
  std::shared_ptr<Room> room;
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto found = by_name_.find(name); found != by_name_.end()) {
      kept_.splice(kept_.end(), kept_, found->second);
      room = found->second->room;
    }
  }
  absl::StatusOr<Descriptor> file = Open(PathOf(name), O_RDONLY);
  if (!file.ok() && !room) return nullptr;
  if (file.ok()) {
    auto piece = std::make_shared<Piece>(name, *std::move(file), room);
    if (piece->Load(size_bytes).ok()) return piece;
  }
  Drop(name);
  return nullptr;
}

void PieceCache::Drop(const std::string& name) {
  unlink(PathOf(name).c_str());
  const absl::MutexLock lock(&mutex_);
  if (auto old = by_name_.extract(name)) kept_.erase(old.mapped());
}

void PieceCache::DropAll(const CopyName& copy) {
  for (uint64_t number = 0; number * Piece::kBytes < copy.most_bytes();
       ++number) {
    Drop(NameOf(copy, number));
  }
}

}  // namespace hasrun
