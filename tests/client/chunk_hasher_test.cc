#include "client/src/base/chunk_hasher.h"

#include "common/limits.h"
#include "common/status.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

using limits::kMiB;

class ChunkHasherTest : public testing::Test {
 protected:
  // In chunks of any size, empty ones too.
  absl::StatusOr<Digest> Feed(absl::string_view rest, ChunkVisitor visit) {
    ChunkHasher hasher(visit);
    for (std::string chunk; !rest.empty();) {
      chunk.assign(rest.data(),
                   std::min(rest.size(), random_() % 4 * (random_() % kMiB)));
      rest.remove_prefix(chunk.size());
      RETURN_IF_ERROR(hasher.Add(chunk));
    }
    return hasher.Finish();
  }

  std::string LongStream() {
    const std::string block = RandomString(random_, 100'003);
    std::string bytes;
    while (bytes.size() < 40 * kMiB) bytes += block;
    return bytes;
  }

  std::mt19937_64 random_ = SeededRandom();
  const std::string stream_ = LongStream();
};

TEST_F(ChunkHasherTest, VisitorAndDigestGetEveryByteInOrder) {
  for (const size_t size_bytes :
       {size_t{0}, kMiB / 2, 5 * kMiB, stream_.size()}) {
    const std::string bytes = stream_.substr(0, size_bytes);
    std::string seen;
    ASSERT_OK_AND_ASSIGN(const Digest digest,
                         Feed(bytes, [&](absl::string_view chunk) {
                           seen.append(chunk.data(), chunk.size());
                           return absl::OkStatus();
                         }));
    EXPECT_EQ(digest, Digest::Of(bytes));
    EXPECT_TRUE(seen == bytes) << size_bytes;
  }
}

TEST_F(ChunkHasherTest,
       VisitorsErrorIsReportedWhereverItComesAndEndsTheVisits) {
  for (const size_t at : {size_t{1}, 10 * kMiB, 25 * kMiB, stream_.size()}) {
    size_t seen_bytes = 0;
    int failures = 0;
    const auto digest = Feed(stream_, [&](absl::string_view chunk) {
      seen_bytes += chunk.size();
      if (seen_bytes < at) return absl::OkStatus();
      ++failures;
      return absl::ResourceExhaustedError("the disk is full");
    });
    EXPECT_TRUE(absl::IsResourceExhausted(digest.status())) << at;
    EXPECT_EQ(failures, 1) << at;
  }
}

}  // namespace
}  // namespace hasrun
