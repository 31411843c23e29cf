#include "client/src/transport/blob_packing.h"

#include <numeric>
#include <utility>

#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

// The server's fault, whichever way the bytes are wrong.
absl::Status AsDamage(const absl::Status& status) {
  return absl::IsInvalidArgument(status)
             ? absl::DataLossError(absl::StrCat(
                   "the cache sent damaged content: ", status.message()))
             : status;
}

}  // namespace

// As a whole, since small blobs have more in common than within themselves.
void CompressBatch(v1::WriteBatchRequest& request) {
  std::string plain;
  for (const v1::Blob& blob : request.blobs()) plain += blob.data();
  std::string frame;
  if (!Compressor().Compress(plain, frame)) return;
  request.set_zstd_data(std::move(frame));
  for (v1::Blob& blob : *request.mutable_blobs()) blob.clear_data();
}

absl::StatusOr<std::vector<std::string>> BlobsOf(
    v1::ReadBatchResponse& response, absl::Span<const Digest> digests) {
  std::vector<std::string> blobs;
  if (response.zstd_data().empty()) {
    for (std::string& bytes : *response.mutable_data()) {
      blobs.push_back(std::move(bytes));
    }
    blobs.resize(digests.size());
    return blobs;
  }
  std::vector<size_t> sizes;
  for (const Digest& digest : digests) sizes.push_back(digest.size_bytes());
  for (const uint32_t position : response.missing()) {
    if (position < sizes.size()) sizes[position] = 0;
  }
  const absl::StatusOr<std::string> plain = Decompressor().DecompressAll(
      response.zstd_data(), std::reduce(sizes.begin(), sizes.end()));
  RETURN_IF_ERROR(AsDamage(plain.status()));
  size_t offset = 0;
  for (const size_t size : sizes) {
    blobs.push_back(plain->substr(offset, size));
    offset += size;
  }
  return blobs;
}

absl::Status Unpacker::Unpack(
    v1::ReadResponse& response,
    absl::FunctionRef<absl::Status(std::string&)> take) {
  absl::string_view frames = response.zstd_data();
  if (frames.empty()) return take(*response.mutable_data());
  // What zstd still holds after the last byte comes with the next message.
  while (!frames.empty()) {
    chunk_.resize(limits::kChunkBytes);
    const absl::StatusOr<size_t> count =
        decompressor_.Decompress(frames, absl::MakeSpan(chunk_));
    RETURN_IF_ERROR(AsDamage(count.status()));
    chunk_.resize(*count);
    RETURN_IF_ERROR(take(chunk_));
  }
  return absl::OkStatus();
}

}  // namespace hasrun
