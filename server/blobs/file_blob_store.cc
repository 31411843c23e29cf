#include "server/blobs/file_blob_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "common/bulk_io.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"
#include "server/blobs/sync.h"

namespace hasrun {
namespace {

absl::Status Unlink(const std::string& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return ERRNO_ERROR("removing ", Quote(path));
}

class FileReader final : public BlobReader {
 public:
  FileReader(Descriptor file, std::string path, uint64_t size_bytes)
      : file_(std::move(file)),
        reader_(file_.get(), size_bytes),
        path_(std::move(path)) {}

  absl::Status Read(uint64_t offset, absl::Span<char> buffer) override {
    absl::StatusOr<size_t> count = reader_.Read(offset, buffer);
    // DataLoss withdraws entries, pinned ones too: a passing error must not.
    if (!count.ok()) count = reader_.Read(offset, buffer);
    if (count.ok() && *count == buffer.size()) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat(
        Quote(path_), ": ",
        count.ok() ? "it is cut short" : count.status().message()));
  }

  std::string path() const override { return path_; }

 private:
  Descriptor file_;
  BulkReader reader_;
  std::string path_;
};

class FileBlobStore final : public BlobStore {
 public:
  explicit FileBlobStore(const std::string& directory)
      : directory_(directory),
        blobs_(directory + "/blobs"),
        uploads_(directory + "/uploads"),
        damaged_(directory + "/damaged") {}

  absl::Status MakeDirectories() const {
    RETURN_IF_ERROR(MakeSyncedDirectory(blobs_));
    return MakeSyncedDirectory(uploads_);
  }

  absl::StatusOr<std::unique_ptr<BlobWriter>> Create(
      const CopyName& name) override;

  absl::StatusOr<std::unique_ptr<BlobReader>> Open(
      const CopyName& name, uint64_t size_bytes) override {
    std::string path = BlobPath(name);
    absl::StatusOr<Descriptor> file = hasrun::Open(path, O_RDONLY);
    if (absl::IsNotFound(file.status())) {
      return absl::DataLossError(absl::StrCat(Quote(path), " is gone"));
    }
    RETURN_IF_ERROR(file.status());
    struct stat status;
    if (fstat(file->get(), &status) != 0) return ERRNO_ERROR(Quote(path));
    if (std::cmp_not_equal(status.st_size, size_bytes)) {
      return absl::DataLossError(
          absl::StrCat(Quote(path), " has ", status.st_size, " bytes"));
    }
    return std::make_unique<FileReader>(*std::move(file), std::move(path),
                                        size_bytes);
  }

  absl::Status Remove(const CopyName& name) override {
    RETURN_IF_ERROR(Unlink(BlobPath(name)));
    {
      // Empty shards would take much of a small store. This fails for any
      // other.
      const absl::MutexLock lock(&shards_);
      rmdir(ShardPath(name).c_str());
    }
    return Unlink(UploadPath(name));
  }

  absl::Status SetAside(const CopyName& name) override {
    RETURN_IF_ERROR(hasrun::MakeDirectories(damaged_, 0700));
    const std::string path = BlobPath(name);
    const std::string aside = absl::StrCat(damaged_, "/", name.ToString());
    if (rename(path.c_str(), aside.c_str()) == 0 || errno == ENOENT) {
      return absl::OkStatus();
    }
    return ERRNO_ERROR("setting aside ", Quote(path));
  }

  absl::Status DiscardSetAside() override {
    return RemoveRecursively(damaged_);
  }

  absl::StatusOr<LocalDisk> MeasureDisk() override {
    ASSIGN_OR_RETURN(LocalDisk disk, MeasureLocalDisk(directory_));
    disk.overhead_bytes = ShallowDiskBytes(directory_) +
                          ShallowDiskBytes(blobs_) + ShallowDiskBytes(damaged_);
    return disk;
  }

  absl::Status List(absl::FunctionRef<absl::Status(absl::Span<const CopyName>)>
                        visit) override {
    ASSIGN_OR_RETURN(std::vector<std::string> directories,
                     ListDirectory(blobs_));
    std::erase_if(directories,
                  [](const auto& name) { return name.size() != 2; });
    for (std::string& name : directories) name.insert(0, blobs_ + "/");
    directories.insert(directories.begin(), uploads_);
    for (const std::string& directory : directories) {
      const auto file_names = ListDirectory(directory);
      if (absl::IsNotFound(file_names.status())) continue;
      RETURN_IF_ERROR(file_names.status());
      std::vector<CopyName> names;
      for (const std::string& file_name : *file_names) {
        if (auto name = CopyName::Parse(file_name)) names.push_back(*name);
      }
      RETURN_IF_ERROR(visit(names));
    }
    return absl::OkStatus();
  }

  // Gives a synced upload its lasting name.
  absl::Status Install(const CopyName& name) {
    const std::string shard = ShardPath(name);
    {
      // Or a writer could find its shard not yet synced, or removed again.
      const absl::MutexLock lock(&shards_);
      RETURN_IF_ERROR(MakeSyncedDirectory(shard));
      if (rename(UploadPath(name).c_str(), BlobPath(name).c_str()) != 0) {
        return ERRNO_ERROR("moving an upload into ", Quote(shard));
      }
    }
    return SyncPath(shard);
  }

 private:
  std::string ShardPath(const CopyName& name) const {
    return absl::StrCat(blobs_, "/",
                        name.digest.hash().ToString().substr(0, 2));
  }
  std::string BlobPath(const CopyName& name) const {
    return absl::StrCat(ShardPath(name), "/", name.ToString());
  }
  std::string UploadPath(const CopyName& name) const {
    return absl::StrCat(uploads_, "/", name.ToString());
  }

  const std::string directory_;
  const std::string blobs_;
  const std::string uploads_;
  const std::string damaged_;
  absl::Mutex shards_;
};

class FileWriter final : public BlobWriter {
 public:
  FileWriter(FileBlobStore& store, const CopyName& name, Descriptor file)
      : store_(store),
        name_(name),
        file_(std::move(file)),
        writer_(file_.get(), name.digest.size_bytes(),
                BulkWriter::Sync::kFollows) {}
  ~FileWriter() override {
    if (!committed_) store_.Remove(name_).IgnoreError();
  }

  absl::Status Append(absl::string_view bytes) override {
    return Annotate(writer_.Append(bytes), "storing ", name_.digest.ToString());
  }

  absl::Status Commit() override {
    RETURN_IF_ERROR(
        Annotate(writer_.Finish(), "storing ", name_.digest.ToString()));
    if (fdatasync(file_.get()) != 0) {
      return ERRNO_ERROR("syncing ", name_.digest.ToString());
    }
    RETURN_IF_ERROR(file_.Close());
    RETURN_IF_ERROR(store_.Install(name_));
    committed_ = true;
    return absl::OkStatus();
  }

 private:
  FileBlobStore& store_;
  CopyName name_;
  Descriptor file_;
  BulkWriter writer_;
  bool committed_ = false;
};

absl::StatusOr<std::unique_ptr<BlobWriter>> FileBlobStore::Create(
    const CopyName& name) {
  RETURN_IF_ERROR(hasrun::MakeDirectories(uploads_, 0700));
  ASSIGN_OR_RETURN(
      Descriptor file,
      hasrun::Open(UploadPath(name), O_WRONLY | O_CREAT | O_EXCL, 0600));
  return std::make_unique<FileWriter>(*this, name, std::move(file));
}

}  // namespace

absl::StatusOr<std::unique_ptr<BlobStore>> OpenFileBlobStore(
    const std::string& directory) {
  auto store = std::make_unique<FileBlobStore>(directory);
  RETURN_IF_ERROR(store->MakeDirectories());
  return store;
}

}  // namespace hasrun
