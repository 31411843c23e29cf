// The limits that client and server agree on. docs/limits.md lists them.
#ifndef HASRUN_COMMON_LIMITS_H_
#define HASRUN_COMMON_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace hasrun::limits {

inline constexpr size_t kKiB = size_t{1} << 10;
inline constexpr size_t kMiB = size_t{1} << 20;

inline constexpr uint64_t kBlobBytes = uint64_t{4} << 40;

// One gRPC message, in either direction: gRPC's default, so that any client
// works as it comes.
inline constexpr size_t kMessageBytes = 4 * kMiB;
// The bytes of the blobs in one message.
inline constexpr size_t kBatchBytes = 2 * kMiB;
// The fingerprints, digests or blobs in one message.
inline constexpr size_t kBatchItems = 10'000;
// The piece in which large blobs are streamed.
inline constexpr size_t kChunkBytes = kMiB;

// An encoded entry, which is to stay small.
inline constexpr size_t kEntryBytes = 512 * kKiB;
inline constexpr size_t kEntryKeys = 20'000;
// Each of an entry's user, host, label and summary.
inline constexpr size_t kProvenanceTextBytes = kKiB;

// The keys in one search for entries.
inline constexpr size_t kSearchKeys = 1000;
// What the holder of a lease shares with its waiters.
inline constexpr size_t kLeaseProgressBytes = 2 * kMiB;
// A full batch of the largest refs fits in one message.
inline constexpr size_t kRefNameBytes = 1536;
inline constexpr size_t kRefNoteBytes = kKiB;
inline constexpr size_t kBatchRefs = 1000;

inline constexpr size_t kRecipeBytes = 256 * kMiB;
inline constexpr size_t kTreeBytes = 512 * kMiB;
inline constexpr size_t kTreeNodes = 5'000'000;
// A path within a tree, an output's name or a link's target: Linux's limit.
inline constexpr size_t kPathBytes = 4095;
inline constexpr size_t kFileNameBytes = 255;

}  // namespace hasrun::limits

#endif  // HASRUN_COMMON_LIMITS_H_
