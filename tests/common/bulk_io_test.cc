#include "common/bulk_io.h"

#include "common/files.h"
#include "common/limits.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

using limits::kMiB;

// So that a small file is treated as a large one.
constexpr uint64_t kClaimedBytes = uint64_t{1} << 40;

TEST(BulkIoTest, BytesAreExactWhateverTheSizesAndAlignments) {
  std::mt19937_64 random = SeededRandom();
  const ScratchDirectory scratch;
  const std::string noise = RandomString(random, 2 * kMiB);
  const AlignedBuffer source(noise.size());
  noise.copy(source.span().data(), noise.size());
  const AlignedBuffer target(2 * kMiB);
  const auto some = [&](size_t most) {
    const size_t count = random() % most;
    return random() % 2 == 0 ? count : count / 4096 * 4096;
  };
  for (int round = 0; round < 20; ++round) {
    const Descriptor file =
        Open(scratch / std::to_string(round), O_RDWR | O_CREAT).value();
    BulkWriter writer(
        file.get(), kClaimedBytes,
        round % 2 == 0 ? BulkWriter::Sync::kFollows : BulkWriter::Sync::kNone);
    std::string whole;
    for (int i = 0; i < 5; ++i) {
      const absl::string_view piece(source.span().data() + some(8192),
                                    some(3 * kMiB / 2));
      ASSERT_OK(writer.Append(piece));
      whole.append(piece.data(), piece.size());
    }
    ASSERT_OK(writer.Finish());
    const Descriptor again =
        Open(scratch / std::to_string(round), O_RDONLY).value();
    BulkReader reader(again.get(), kClaimedBytes);
    for (int i = 0; i < 5; ++i) {
      const size_t offset = some(whole.size() + 1);
      const absl::Span<char> buffer =
          target.span().subspan(some(8192), some(3 * kMiB / 2));
      ASSERT_OK_AND_ASSIGN(const size_t count, reader.Read(offset, buffer));
      EXPECT_TRUE(std::string(buffer.data(), count) ==
                  whole.substr(offset, buffer.size()));
    }
    EXPECT_TRUE(ReadTestFile(scratch / std::to_string(round)) == whole);
  }
}

TEST(BulkIoTest, OnlyLargeFilesOnAFastDiskBypassTheCache) {
  EXPECT_FALSE(CacheBypass(-1, 31 * kMiB).pays());
  CacheBypass bypass(-1, kClaimedBytes);
  for (int i = 0; i < 100; ++i) {
    bypass.NoteTransfer(kMiB, absl::Microseconds(i % 10 == 0 ? 400 : 20'000));
  }
  EXPECT_TRUE(bypass.pays());
  for (int i = 0; i < 32; ++i) bypass.NoteTransfer(kMiB, absl::Milliseconds(4));
  EXPECT_FALSE(bypass.pays());
}

}  // namespace
}  // namespace hasrun
