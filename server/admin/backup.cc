// A backup is an index and a blob store, and a file that says it is finished.
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"
#include "server/admin/admin.h"
#include "server/blobs/file_blob_store.h"
#include "server/blobs/sync.h"
#include "server/index/rocks_index.h"

namespace hasrun::admin {
namespace {

constexpr absl::string_view kMarkerName = "backup";
constexpr absl::string_view kMarker = "hasrun backup 2\n";
// The same, without packed copies.
constexpr absl::string_view kPlainMarker = "hasrun backup 1\n";

// Verifies the blob, and copies it if it is in the blob store.
absl::Status CopyBlob(Blobs& source, const StoredBlob& blob, BlobStore& target,
                      const Cancelled& cancelled) {
  std::unique_ptr<BlobWriter> writer;
  if (blob.store == StoredBlob::Store::kBlobStore) {
    ASSIGN_OR_RETURN(writer, target.Create({blob.digest, blob.copy_id}));
  }
  RETURN_IF_ERROR(source.ReadThrough(blob, [&](absl::string_view bytes) {
    if (cancelled()) return absl::CancelledError();
    return writer ? writer->Append(bytes) : absl::OkStatus();
  }));
  return writer ? writer->Commit() : absl::OkStatus();
}

// Gives the index in `directory` the blobs that it names, from `source`.
absl::StatusOr<v1::BackupResponse> CopyBlobs(BlobStore& source,
                                             const std::string& directory,
                                             const Cancelled& cancelled) {
  constexpr uint64_t kCacheBytes = 32 * limits::kMiB;
  ASSIGN_OR_RETURN(const auto index,
                   OpenRocksIndex(directory + "/index", {kCacheBytes}));
  ASSIGN_OR_RETURN(const auto target, OpenFileBlobStore(directory));
  // Its blobs are files, wherever the original's are.
  ASSIGN_OR_RETURN(const auto rows,
                   index->ReadSettings(SettingsTable::kBucket));
  for (const auto& [key, value] : rows) {
    RETURN_IF_ERROR(
        index->WriteSetting(SettingsTable::kBucket, key, std::nullopt));
  }
  Cache reading(*index, source, {});
  std::vector<StoredBlob> damaged;
  absl::Status status;
  RETURN_IF_ERROR(index->ScanBlobs([&](const StoredBlob& blob) {
    status = CopyBlob(reading.blobs, blob, *target, cancelled);
    if (absl::IsDataLoss(status)) {
      damaged.push_back(blob);
      status = absl::OkStatus();
    }
    return status.ok();
  }));
  RETURN_IF_ERROR(status);
  Cache copy(*index, *target, {});
  for (const StoredBlob& blob : damaged) {
    RETURN_IF_ERROR(
        copy.copies.Withdraw(blob, "left out of a copy of the store").status());
  }
  ASSIGN_OR_RETURN(const Space::Measurement size, copy.space.Measure());
  v1::BackupResponse response;
  response.set_entries(size.usage.entries);
  response.set_size_bytes(size.disk_bytes);
  response.set_damaged_blobs(damaged.size());
  return response;
}

absl::Status MakeEmptyDirectory(const std::string& path) {
  if (!absl::StartsWith(path, "/") || absl::StrContains(path, '\0')) {
    return InvalidArgument(Quote(path), " is not an absolute path");
  }
  RETURN_IF_ERROR(MakeSyncedDirectory(path));
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListDirectory(path));
  std::erase(names, "lost+found");
  if (!names.empty()) {
    return FailedPrecondition(Quote(path), " holds ", Quote(names.front()),
                              "; back up to an empty or new directory");
  }
  if (chmod(path.c_str(), 0700) != 0)
    return ERRNO_ERROR("making ", Quote(path), " private");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::BackupResponse> Backup(const AdminCall& call,
                                          const v1::BackupRequest& request) {
  const std::string& directory = request.directory();
  RETURN_IF_ERROR(MakeEmptyDirectory(directory));
  Storage& storage = call.cache.storage;
  call.cache.use_log.Flush().IgnoreError();
  v1::BackupResponse response;
  RETURN_IF_ERROR(call.cache.copies.WithoutDeleting([&] {
    RETURN_IF_ERROR(storage.index.CopyTo(directory + "/index"));
    ASSIGN_OR_RETURN(response,
                     CopyBlobs(storage.blob_store, directory, call.cancelled));
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(WriteSyncedFile(directory, kMarkerName, kMarker));
  return response;
}

absl::Status CheckBackup(const std::string& backup) {
  const absl::StatusOr<std::string> marker =
      ReadFile(absl::StrCat(backup, "/", kMarkerName), 100);
  if (absl::IsNotFound(marker.status())) {
    return FailedPrecondition(Quote(backup),
                              " is not a finished backup; give a "
                              "directory that `hasrun admin backup` wrote");
  }
  RETURN_IF_ERROR(marker.status());
  if (*marker == kMarker || *marker == kPlainMarker) return absl::OkStatus();
  return FailedPrecondition(Quote(backup), " is marked ", Quote(*marker),
                            ", which this hasrund can't read; use a newer one");
}

absl::StatusOr<v1::BackupResponse> Restore(const std::string& backup,
                                           const std::string& directory) {
  RETURN_IF_ERROR(CheckBackup(backup));
  const std::string index = directory + "/index";
  RETURN_IF_ERROR(MakeSyncedDirectory(index));
  ASSIGN_OR_RETURN(const auto names, ListDirectory(backup + "/index"));
  if (std::ranges::count(names, "CURRENT") == 0) {
    return absl::DataLossError(
        absl::StrCat(Quote(backup), " has lost its index"));
  }
  for (const std::string& name : names) {
    const std::string from = absl::StrCat(backup, "/index/", name);
    const std::string to = absl::StrCat(index, "/", name);
    std::error_code error;
    std::filesystem::copy_file(from, to, error);
    // The backup may have been made read-only.
    if (!error)
      std::filesystem::permissions(to, std::filesystem::perms{0600}, error);
    if (error) return SystemError(error.value(), "copying ", Quote(from));
    RETURN_IF_ERROR(SyncPath(to));
  }
  RETURN_IF_ERROR(SyncPath(index));
  ASSIGN_OR_RETURN(const auto source, OpenFileBlobStore(backup));
  return CopyBlobs(*source, directory, [] { return false; });
}

}  // namespace hasrun::admin
