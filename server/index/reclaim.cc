#include "server/index/reclaim.h"

#include <map>
#include <string>
#include <vector>

#include "server/index/instance.h"

namespace hasrun {
namespace {

// The last key of each run of files that together take about `slice_bytes`.
std::vector<std::string> SliceEnds(const Database::Use& use,
                                   uint64_t slice_bytes) {
  rocksdb::ColumnFamilyMetaData family;
  use->db().GetColumnFamilyMetaData(use->handle(Family::kSmallBlobs), &family);
  std::map<std::string, uint64_t> sizes;
  for (const rocksdb::LevelMetaData& level : family.levels) {
    for (const rocksdb::SstFileMetaData& file : level.files) {
      sizes[file.largestkey] += file.size;
    }
  }
  std::vector<std::string> ends;
  uint64_t size_bytes = 0;
  for (const auto& [last_key, file_bytes] : sizes) {
    if (ends.empty() || size_bytes + file_bytes > slice_bytes) {
      ends.emplace_back();
      size_bytes = 0;
    }
    ends.back() = last_key;
    size_bytes += file_bytes;
  }
  return ends;
}

}  // namespace

absl::Status ReclaimSmallBlobs(Database& database, uint64_t slice_bytes,
                               std::atomic<bool>* cancelled) {
  const Database::Use use(database);
  const std::string table = Pack(Table::kDeadBlobs);
  Database::Batch forget(use, 0);
  std::string first;
  for (const std::string& last : SliceEnds(use, slice_bytes)) {
    std::vector<std::string> dead;

    RETURN_IF_ERROR(database.Scan(
        Family::kTables, table, first,
        [&](absl::string_view key, absl::string_view) {
          if (key > last) return false;
          dead.emplace_back(key);
          forget.Delete(Family::kTables, absl::StrCat(table, key));
          return true;
        }));
    if (!dead.empty()) {
      // The bytes may go only once the removal of their rows is durable.
      RETURN_IF_ERROR(use->Sync());
      RETURN_IF_ERROR(
          use->DropSmallBlobs(first, last, std::move(dead), cancelled));
    }
    first = last + '\0';
  }
  return forget.empty() ? absl::OkStatus() : forget.Write();
}

}  // namespace hasrun
