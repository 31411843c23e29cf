// What the daemon takes to store and serve a tree of small files, and one large
// blob, beside writing and syncing the same bytes to a plain file.
#include <unistd.h>

#include "common/files.h"
#include "common/hasher.h"
#include "common/limits.h"
#include "common/tree.h"
#include "hasrun/recipe.h"
#include "hasrun/v1/blobs.grpc.pb.h"
#include "proto/convert.h"
#include "tests/bench/running_daemon.h"

namespace hasrun {
namespace {

constexpr size_t kFiles = 10'000;
constexpr size_t kFileBytes = 4096;
constexpr size_t kFilesPerBatch = 500;
constexpr size_t kLargeChunks = 2048;
constexpr int kRounds = 3;

// Each figure's value in every round.
class Figures {
 public:
  explicit Figures(const RunningDaemon& daemon) : daemon_(daemon) {}

  void Add(const std::string& name, double value) {
    values_[name].push_back(value);
  }
  void Time(const std::string& name, absl::FunctionRef<void()> work) {
    const double cpu_before = daemon_.CpuSeconds();
    Add(name + "_seconds", Seconds(work));
    Add(name + "_server_cpu_seconds", daemon_.CpuSeconds() - cpu_before);
  }
  Json Medians() const {
    Json medians;
    for (const auto& [name, values] : values_)
      medians[name] = Quantile(values, 0.5);
    return medians;
  }

 private:
  const RunningDaemon& daemon_;
  std::map<std::string, std::vector<double>> values_;
};

v1::Blob BlobOf(const std::string& bytes) {
  v1::Blob blob;
  ToProto(Digest::Of(bytes), blob.mutable_digest());
  blob.set_data(bytes);
  return blob;
}

double TimePlainFile(const std::string& path, const std::string& chunk,
                     size_t count) {
  const double seconds = Seconds([&] {
    const Descriptor file = Must(Open(path, O_WRONLY | O_CREAT));
    for (size_t i = 0; i < count; ++i) Must(WriteAll(file.get(), chunk));
    fsync(file.get());
  });
  Must(RemoveRecursively(path));
  return seconds;
}

void TimeTree(const RunningDaemon& daemon, Figures& figures) {
  v1::FindMissingRequest find;
  std::vector<v1::WriteBatchRequest> writes(kFiles / kFilesPerBatch);
  std::vector<v1::ReadBatchRequest> reads(writes.size());
  std::vector<TreeNode> nodes;
  for (size_t i = 0; i < kFiles; ++i) {
    const v1::Blob blob = BlobOf(RandomBytes(kFileBytes));
    *find.add_digests() = *reads[i / kFilesPerBatch].add_digests() =
        blob.digest();
    *writes[i / kFilesPerBatch].add_blobs() = blob;
    nodes.push_back({absl::StrCat(kFiles + i), TreeNode::Kind::kFile,
                     Must(FromProto(blob.digest()))});
  }
  v1::PublishRequest publish;
  *publish.add_blobs() =
      BlobOf(Recipe().Add("step", "", RandomBytes(16)).Encode());
  *publish.add_blobs() = BlobOf(Must(Tree::Create(nodes)).Encode());
  *publish.mutable_entry()->mutable_recipe() = publish.blobs(0).digest();
  v1::Output& output = *publish.mutable_entry()->add_outputs();
  output.set_kind(v1::Output::TREE);
  *output.mutable_digest() = publish.blobs(1).digest();

  figures.Time("tree_store", [&] {
    daemon.Call(&v1::Blobs::Stub::FindMissing, find);
    for (const auto& write : writes)
      daemon.Call(&v1::Blobs::Stub::WriteBatch, write);
    if (daemon.Call(&v1::Cache::Stub::Publish, publish).outcome() !=
        v1::PublishResponse::STORED) {
      Must(absl::InternalError("the tree wasn't stored"));
    }
  });
  figures.Time("tree_read", [&] {
    for (const auto& read : reads) {
      if (daemon.Call(&v1::Blobs::Stub::ReadBatch, read).missing_size() > 0) {
        Must(absl::NotFoundError("a file of the tree is missing"));
      }
    }
  });
}

void TimeLargeBlob(const RunningDaemon& daemon, const std::string& chunk,
                   Figures& figures) {
  Hasher hasher;
  figures.Add("large_sha256_seconds", Seconds([&] {
                for (size_t i = 0; i < kLargeChunks; ++i) hasher.Update(chunk);
              }));
  v1::Blobs::Stub stub(daemon.NewChannel());
  v1::WriteRequest piece;
  ToProto(hasher.Finish(), piece.mutable_digest());
  piece.set_upload_id(RandomBytes(16));
  piece.set_data(chunk);
  figures.Time("large_write", [&] {
    grpc::ClientContext context;
    v1::WriteResponse response;
    const auto writer = stub.Write(&context, &response);
    for (size_t i = 0; i < kLargeChunks; ++i) writer->Write(piece);
    writer->WritesDone();
    Must(FromGrpc(writer->Finish()));
  });
  figures.Time("large_read", [&] {
    grpc::ClientContext context;
    v1::ReadRequest request;
    *request.mutable_digest() = piece.digest();
    const auto reader = stub.Read(&context, request);
    for (v1::ReadResponse response; reader->Read(&response);) {
    }
    Must(FromGrpc(reader->Finish()));
  });
}

Json Run(const std::string& scratch) {
  const RunningDaemon daemon(scratch + "/store");
  Figures figures(daemon);
  for (int round = 0; round < kRounds; ++round) {
    figures.Add(
        "tree_plain_file_seconds",
        TimePlainFile(scratch + "/plain", RandomBytes(kFileBytes), kFiles));
    TimeTree(daemon, figures);
  }
  for (int round = 0; round < kRounds; ++round) {
    const std::string chunk = RandomBytes(limits::kChunkBytes);
    figures.Add("large_plain_file_seconds",
                TimePlainFile(scratch + "/plain", chunk, kLargeChunks));
    TimeLargeBlob(daemon, chunk, figures);
  }
  figures.Add("peak_memory_bytes",
              static_cast<double>(daemon.PeakMemoryBytes()));
  return figures.Medians();
}

}  // namespace
}  // namespace hasrun

int main() { return hasrun::RunBenchmark(hasrun::Run); }
