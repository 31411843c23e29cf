#include "server/rpc/resource_name.h"
#include "tests/server/byte_stream_fixture.h"

namespace hasrun {
namespace {

using ByteStreamTest = ByteStreamFixture;

TEST(ResourceNameTest, InstanceMayBeEmptyOrHoldSlashes) {
  const Digest digest = Digest::Of("x");
  const std::string blob = digest.ToString();
  EXPECT_EQ(ParseDownloadName("blobs/" + blob)->instance, "");
  EXPECT_EQ(ParseDownloadName("/blobs/" + blob)->instance, "");
  EXPECT_EQ(ParseDownloadName("a/b/blobs/" + blob)->instance, "a/b");
  ASSERT_OK_AND_ASSIGN(const ResourceName name,
                       ParseUploadName("lab/uploads/id/compressed-blobs/zstd/" +
                                       blob + "/any/blobs/thing"));
  EXPECT_EQ(name.instance, "lab");
  EXPECT_EQ(name.upload, "id");
  EXPECT_EQ(name.digest, digest);
  EXPECT_TRUE(name.zstd);
}

TEST(ResourceNameTest, AnythingElseIsRefusedWithTheFormToWrite) {
  const std::string hash = Hash::Of("x").ToString();
  for (const std::string& name : std::vector<std::string>{
           "", "blobs", "blobs/" + hash, "blobs/" + hash + "/",
           "blobs/" + hash + "/-1", "blobs/" + hash + "/+1",
           "blobs/" + hash + "/0", "blobs/" + hash + "/1/more",
           "blobs/" + hash + "/99999999999999999999", "blobs/abc/1",
           "blobs/blake3/" + hash + "/1", "uploads/u/blobs/" + hash + "/1",
           "compressed-blobs/deflate/" + hash + "/1",
           "blobs/" + Hash::Of("").ToString() + "/1"}) {
    EXPECT_TRUE(FailsWith(ParseDownloadName(name), kInvalidArgument, "; write"))
        << name;
  }
  for (const char* start : {"", "uploads/", "uploads//"}) {
    EXPECT_TRUE(FailsWith(ParseUploadName(start + ("blobs/" + hash + "/1")),
                          kInvalidArgument, "UUID"));
  }
}

TEST_F(ByteStreamTest, BlobsOfAnySizeComeBackWhateverTheMessages) {
  for (const size_t size : {1, 4096, 131'072, 131'073, 1'048'576, 3'500'001}) {
    for (const size_t message_bytes : {16'384, 100'001, 3'000'000}) {
      const std::string blob = RandomString(random_, size);
      EXPECT_EQ(Write(Up(Plain(blob)), blob, {.message_bytes = message_bytes})
                    .value(),
                size);
      EXPECT_TRUE(Read(Plain(blob)).value() == blob);
      EXPECT_TRUE(Unframe(Read(Zstd(blob)).value()) == blob);
    }
  }
}

TEST_F(ByteStreamTest, EmptyBlobIsAlwaysThere) {
  EXPECT_EQ(Read(Plain("")).value(), "");
  EXPECT_EQ(Unframe(Read(Zstd("")).value()), "");
  EXPECT_EQ(Write(Up(Plain("")), "").value(), 0);
}

TEST_F(ByteStreamTest, ReadTakesAnOffsetAndALimit) {
  const std::string blob = RandomString(random_, 2'500'000);
  ASSERT_OK(Write(Up(Plain(blob)), blob));
  EXPECT_TRUE(Read(Plain(blob), 7, 2'000'000).value() ==
              blob.substr(7, 2'000'000));
  EXPECT_EQ(Read(Plain(blob), 2'499'990, INT64_MAX).value(),
            blob.substr(2'499'990));
  EXPECT_EQ(Read(Plain(blob), 2'500'000).value(), "");
  EXPECT_TRUE(FailsWith(Read(Plain(blob), 2'500'001), kOutOfRange));
  EXPECT_TRUE(FailsWith(Read(Plain(blob), -1), kOutOfRange));
  EXPECT_TRUE(FailsWith(Read(Plain(blob), 0, -1), kInvalidArgument));
  EXPECT_TRUE(FailsWith(Read(Zstd(blob), 0, 1), kInvalidArgument, "limit"));
}

TEST_F(ByteStreamTest, InstanceIsTheNamespace) {
  const std::string blob = "for the lab";
  ASSERT_OK(Write("lab/" + Up(Plain(blob)), blob));
  EXPECT_EQ(Read("lab/" + Plain(blob)).value(), blob);
  EXPECT_TRUE(FailsWith(Read(Plain(blob)), kNotFound));
  EXPECT_FALSE(Query(Up(Plain(blob))).complete());
}

TEST_F(ByteStreamTest, WriteOfAKnownBlobEndsEarly) {
  const std::string blob = Csv(random_, 300'000);
  const std::string frame = Frame(blob);
  EXPECT_EQ(Write(Up(Zstd(blob)), frame).value(), frame.size());
  EXPECT_EQ(Write(Up(Plain(blob)), "", {.finish = false}).value(), 300'000);
  EXPECT_EQ(Write(Up(Zstd(blob)), "", {.finish = false}).value(), -1);
  EXPECT_TRUE(Query(Up(Zstd(blob))).complete());
  EXPECT_EQ(Query(Up(Zstd(blob))).committed_size(), 300'000);
}

TEST_F(ByteStreamTest, UnfinishedWriteResumesOrStartsAfresh) {
  for (const bool afresh : {false, true}) {
    const std::string blob = RandomString(random_, 2'000'000);
    const std::string name = Up(Plain(blob));
    EXPECT_EQ(Query(name).committed_size(), 0);
    EXPECT_EQ(Write(name, blob.substr(0, 1'234'567),
                    {.finish = false, .message_bytes = 10'000})
                  .value(),
              1'234'567);
    EXPECT_EQ(Query(name).committed_size(), 1'234'567);
    EXPECT_TRUE(FailsWith(Read(Plain(blob)), kNotFound));
    EXPECT_TRUE(FailsWith(Write(name, "x", {.offset = 5}), kAborted));
    const int64_t offset = afresh ? 0 : 1'234'567;
    EXPECT_EQ(Write(name, blob.substr(offset), {.offset = offset}).value(),
              2'000'000);
    EXPECT_TRUE(Read(Plain(blob)).value() == blob);
  }
}

TEST_F(ByteStreamTest, FinishMayComeInAMessageOfItsOwn) {
  auto messages = Messages(Up(Plain("abc")), "abc", {.finish = false});
  messages.push_back(Messages("", "", {.offset = 3})[0]);
  EXPECT_EQ(Send(messages).value(), 3);
}

TEST_F(ByteStreamTest, WrongWriteKeepsNothing) {
  const std::string blob = RandomString(random_, 200'000);
  const std::string name = Up(Plain(blob));
  EXPECT_TRUE(FailsWith(Write(name, RandomString(random_, 200'000)),
                        kInvalidArgument, "have the digest"));
  EXPECT_TRUE(FailsWith(Write(name, blob + "x"), kInvalidArgument, "more"));
  EXPECT_TRUE(
      FailsWith(Write(name, blob.substr(0, 9)), kInvalidArgument, "short"));
  EXPECT_TRUE(FailsWith(Write(name, blob, {.offset = -1}), kInvalidArgument));
  auto messages = Messages(name, blob, {.message_bytes = 100'000});
  messages[1].set_resource_name(Up(Plain("other")));
  EXPECT_TRUE(FailsWith(Send(messages), kInvalidArgument, "name changed"));
  messages[1].set_resource_name(name);
  messages[1].set_write_offset(99'999);
  EXPECT_TRUE(FailsWith(Send(messages), kInvalidArgument, "offset"));
  EXPECT_TRUE(FailsWith(Exchange(channel_, kService + "Write", {"\x52\x05xy"}),
                        kInvalidArgument, "not a"));
  EXPECT_EQ(Query(name).committed_size(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(scratch_ / "data/uploads"));
  EXPECT_TRUE(FailsWith(Read(Plain(blob)), kNotFound));
}

TEST_F(ByteStreamTest, LostFileIsAMissThatAWriteRepairs) {
  const std::string blob = RandomString(random_, 200'000);
  ASSERT_OK(Write(Up(Plain(blob)), blob));
  std::filesystem::resize_file(FileOf(blob), 5);
  EXPECT_TRUE(FailsWith(Read(Plain(blob)), kNotFound, "damaged"));
  ASSERT_OK(Write(Up(Plain(blob)), blob));
  EXPECT_TRUE(Read(Plain(blob)).value() == blob);
}

}  // namespace
}  // namespace hasrun
