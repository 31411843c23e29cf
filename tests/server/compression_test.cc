// zstd on the wire and at rest, through both APIs.
#include "hasrun/v1/admin.pb.h"
#include "proto/reapi_convert.h"
#include "reapi/remote_execution.pb.h"
#include "server/restore.h"
#include "tests/server/byte_stream_fixture.h"

namespace hasrun {
namespace {

using limits::kMiB;

class CompressionTest : public ByteStreamFixture {
 protected:
  // Reads it in both encodings, from its start and from anywhere.
  void ExpectReadable(const std::string& blob, const std::string& in = "") {
    for (const int64_t offset :
         {int64_t{0}, static_cast<int64_t>(random_() % blob.size())}) {
      const std::string rest = blob.substr(offset);
      EXPECT_TRUE(Read(in + Plain(blob), offset).value() == rest) << offset;
      EXPECT_TRUE(Unframe(Read(in + Zstd(blob), offset).value()) == rest)
          << offset;
    }
  }

  uint64_t Problems(bool repair = false) {
    v1::CheckRequest request;
    request.set_read_fraction(1);
    request.set_repair(repair);
    return Call<v1::CheckResponse>("Admin/Check", request).value().problems();
  }

  // Stretches of text, of noise and of zeros.
  std::string Mixture() {
    std::string blob;
    for (uint64_t parts = 1 + random_() % 3; parts > 0; --parts) {
      const size_t size = 1 + random_() % (random_() % 2 ? 100'000 : 2 * kMiB);
      const uint64_t kind = random_() % 3;
      blob += kind == 0   ? Csv(random_, size)
              : kind == 1 ? RandomString(random_, size)
                          : std::string(size, '\0');
    }
    return blob;
  }

  std::string InFrames(absl::string_view plain) {
    const std::array<size_t, 5> sizes = {3000, 100'000, kMiB, 1'500'000,
                                         plain.size()};
    const size_t size = sizes[random_() % sizes.size()];
    std::string frames;
    for (size_t at = 0; at < plain.size(); at += size) {
      frames += Frame(plain.substr(at, size), {.checksum = random_() % 2 == 0});
    }
    return frames;
  }

  static inline const std::string kCas =
      "/build.bazel.remote.execution.v2.ContentAddressableStorage/";
};

TEST_F(CompressionTest, UploadsOwnFramesAreStoredAndSentAsTheyCame) {
  const std::string blob = Csv(random_, 5 * kMiB);
  const std::string frame = Frame(blob, {.checksum = true});
  ASSERT_OK(Write(Up(Zstd(blob)), frame));
  EXPECT_LT(StoredBytes(blob), frame.size() + 100);
  Start({});
  EXPECT_TRUE(Read(Zstd(blob)).value() == frame);
  ExpectReadable(blob);
}

TEST_F(CompressionTest, WhatDoesNotShrinkIsStoredAsItsPlainBytes) {
  StartOnTcp(Compression::kAlways);
  const std::string blob = RandomString(random_, 3 * kMiB);
  ASSERT_OK(Write(Up(Zstd(blob)), Frame(blob)));
  EXPECT_TRUE(ReadTestFile(FileOf(blob)) == blob);
}

TEST_F(CompressionTest, PlainUploadIsPackedOverTcpButNotOnASocket) {
  const std::string local = Csv(random_, kMiB);
  ASSERT_OK(Write(Up(Plain(local)), local));
  EXPECT_EQ(StoredBytes(local), kMiB);
  StartOnTcp();
  EXPECT_LT(Read(Zstd(local))->size(), kMiB / 2);
  const std::string remote = Csv(random_, kMiB);
  ASSERT_OK(Write(Up(Plain(remote)), remote, {.message_bytes = 16'384}));
  EXPECT_LT(StoredBytes(remote), kMiB / 2);
  ExpectReadable(remote);
}

TEST_F(CompressionTest, SetToNeverItStillSpeaksZstd) {
  StartOnTcp(Compression::kNever);
  const std::string blob = Csv(random_, 2 * kMiB);
  ASSERT_OK(Write(Up(Zstd(blob)), Frame(blob)));
  EXPECT_EQ(StoredBytes(blob), blob.size());
  EXPECT_GT(Read(Zstd(blob))->size(), blob.size());
  ExpectReadable(blob);
}

TEST_F(CompressionTest, AnyFramingBrokenAnywhereResumesToTheSameBlob) {
  for (const Compression setting : {Compression::kAuto, Compression::kAlways}) {
    Start({}, {.compression = setting});
    for (int round = 0; round < 15; ++round) {
      const std::string blob = Mixture();
      int64_t offset = 0;
      for (uint64_t breaks = random_() % 3 + 1; breaks-- > 0;) {
        const bool zstd = random_() % 4 != 0;
        const std::string name = Up(zstd ? Zstd(blob) : Plain(blob));
        const std::string rest = blob.substr(offset);
        std::string data = zstd ? InFrames(rest) : rest;
        if (breaks > 0) data.resize(random_() % data.size());
        ASSERT_OK(Write(name, data,
                        {offset, breaks == 0, 5000 + random_() % 1'200'000}));
        if (Query(name).complete()) break;
        offset = Query(name).committed_size();
      }
      ExpectReadable(blob);
    }
  }
  EXPECT_EQ(Problems(), 0U);
}

TEST_F(CompressionTest, AnUploadThatBrokeWithinAFrameResumesInEitherEncoding) {
  for (const bool zstd : {false, true}) {
    const std::string blob = Csv(random_, 3 * kMiB);
    const std::string frame = Frame(blob);
    ASSERT_OK(Write(Up(Zstd(blob)), frame.substr(0, frame.size() / 2),
                    {.finish = false}));
    const int64_t offset = Query(Up(Zstd(blob))).committed_size();
    ASSERT_GT(offset, 1 << 20);
    const std::string rest = blob.substr(offset);
    ASSERT_OK(Write(Up(zstd ? Zstd(blob) : Plain(blob)),
                    zstd ? Frame(rest) : rest, {offset}));
    ExpectReadable(blob);
  }
}

TEST_F(CompressionTest, BadZstdIsRefusedAndNothingIsKept) {
  const std::string blob = Csv(random_, 300'000);
  const std::string frame = Frame(blob, {.checksum = true});
  const auto refused = [&](const std::string& data, const char* words) {
    return FailsWith(Write(Up(Zstd(blob)), data), kInvalidArgument, words);
  };
  EXPECT_TRUE(refused(blob, "malformed"));
  EXPECT_TRUE(refused(frame + "trailing", "malformed"));
  EXPECT_TRUE(refused(frame.substr(0, frame.size() - 1), "within a frame"));
  EXPECT_TRUE(refused(Frame(blob, {.window_log = 24}), "window"));
  // A window of 128 KiB, and then blocks that each repeat a byte so often.
  std::string bomb("\x28\xb5\x2f\xfd\x00\x38", 6);
  std::string empty_blocks = bomb + std::string(600'000, '\0');
  while (bomb.size() < kMiB) bomb.append("\x02\x00\x10x", 4);
  EXPECT_TRUE(refused(bomb, "more bytes"));
  EXPECT_TRUE(refused(empty_blocks, "much larger"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch_ / "data/uploads"));
  EXPECT_OK(Write(Up(Zstd(blob)), Frame(blob, {.window_log = 23})));
}

TEST_F(CompressionTest, ClientsFramesNeverReplaceAnotherNamespacesCopy) {
  for (const bool started_first : {false, true}) {
    const std::string blob = Csv(random_, 3 * kMiB);
    const std::string head = Frame(blob.substr(0, kMiB), {.checksum = true});
    const std::string name = "other/" + Up(Zstd(blob));
    if (!started_first) {
      ASSERT_OK(Write(Up(Plain(blob)), blob));
    }
    ASSERT_OK(Write(name, head, {.finish = false}));
    ASSERT_OK(Write(Up(Plain(blob)), blob));
    ASSERT_OK(Write(name, Frame(blob.substr(kMiB)), {.offset = kMiB}));
    EXPECT_FALSE(ReadTestFile(FileOf(blob)).starts_with(head));
    ExpectReadable(blob);
    ExpectReadable(blob, "other/");
  }
}

TEST_F(CompressionTest, NoAlteredByteOfAPackedCopyGoesUnnoticed) {
  const std::string blob = Csv(random_, 300'000);
  const std::string frame = Frame(blob, {.checksum = true});
  // The frame's start, middle and checksum, and each field of the table.
  for (const size_t at :
       {size_t{0}, frame.size() / 2, frame.size() - 1, frame.size(),
        frame.size() + 8, frame.size() + 16, frame.size() + 17,
        frame.size() + 24, frame.size() + 30}) {
    ASSERT_OK(Write(Up(Zstd(blob)), frame));
    std::string stored = ReadTestFile(FileOf(blob));
    stored.at(at) ^= 0x40;
    WriteTestFile(FileOf(blob), stored);
    if (random_() % 2 == 0) {
      EXPECT_EQ(Problems(/*repair=*/true), 1U) << at;
    }
    EXPECT_TRUE(FailsWith(Read(Plain(blob)), kNotFound)) << at;
    EXPECT_FALSE(Query(Up(Plain(blob))).complete()) << at;
  }
}

TEST_F(CompressionTest, BackupKeepsACopyPacked) {
  const std::string blob = Csv(random_, 2 * kMiB);
  const std::string frame = Frame(blob);
  ASSERT_OK(Write(Up(Zstd(blob)), frame));
  v1::BackupRequest request;
  request.set_directory(scratch_ / "backup");
  EXPECT_EQ(Call<v1::BackupResponse>("Admin/Backup", request)->damaged_blobs(),
            0U);
  daemon_.reset();
  std::filesystem::remove_all(scratch_ / "data");
  ASSERT_OK(
      RestoreBackup(scratch_ / "backup", scratch_ / "data", OldTokens::kDrop));
  Start({});
  EXPECT_TRUE(Read(Zstd(blob)).value() == frame);
}

TEST_F(CompressionTest, DirectoryOfTheFirstFormatOpensAndIsMarkedAsNewer) {
  ASSERT_OK(Write(Up(Plain(Large("old"))), Large("old")));
  WriteTestFile(scratch_ / "data/format", "hasrun data directory 1\n");
  Start({});
  ExpectReadable(Large("old"));
  EXPECT_EQ(ReadTestFile(scratch_ / "data/format"),
            "hasrun data directory 2\n");
}

TEST_F(CompressionTest, OwnStreamsMixPlainBytesAndFrames) {
  const std::string blob = Csv(random_, 3 * kMiB);
  const std::string frame = Frame(blob.substr(kMiB, kMiB));
  std::array<v1::WriteRequest, 4> writes;
  *writes[0].mutable_digest() = MessageOf(Digest::Of(blob));
  writes[0].set_upload_id(std::string(16, 'u'));
  writes[0].set_data(blob.substr(0, kMiB));
  writes[1].set_zstd_data(frame.substr(0, 1000));
  writes[2].set_zstd_data(frame.substr(1000));
  writes[3].set_data(blob.substr(2 * kMiB));
  const auto send = [&](const std::vector<int>& which) {
    std::vector<std::string> encoded;
    encoded.reserve(which.size());
    for (const int i : which) encoded.push_back(writes[i].SerializeAsString());
    return Exchange(channel_, "/hasrun.v1.Blobs/Write", encoded);
  };
  EXPECT_TRUE(FailsWith(send({0, 1, 3}), kInvalidArgument, "within a zstd"));
  ASSERT_OK(send({0, 1, 2, 3}));

  v1::ReadRequest read;
  *read.mutable_digest() = writes[0].digest();
  read.set_accept_path(true);
  for (const bool accept_zstd : {false, true}) {
    read.set_accept_zstd(accept_zstd);
    const auto answer =
        Exchange(channel_, "/hasrun.v1.Blobs/Read", {read.SerializeAsString()});
    std::string plain;
    std::string frames;
    for (const std::string& bytes : answer.value()) {
      v1::ReadResponse response;
      ASSERT_TRUE(response.ParseFromString(bytes));
      frames += response.zstd_data();
      plain += response.data().empty() ? Unframe(response.zstd_data())
                                       : response.data();
    }
    EXPECT_TRUE(plain == blob);
    EXPECT_TRUE(frames == (accept_zstd ? frame : ""));
  }
}

TEST_F(CompressionTest, OwnBatchesAreCompressedAsAWhole) {
  v1::WriteBatchRequest write;
  v1::ReadBatchRequest read;
  std::string all;
  for (const size_t size : {10, 4096, 300'000}) {
    const std::string blob = Csv(random_, size);
    *write.add_blobs()->mutable_digest() = MessageOf(Digest::Of(blob));
    *read.add_digests() = MessageOf(Digest::Of(blob));
    all += blob;
  }
  for (const std::string& wrong :
       {all + "x", all.substr(1), "x" + all.substr(1)}) {
    write.set_zstd_data(Frame(wrong));
    EXPECT_TRUE(FailsWith(Call("Blobs/WriteBatch", write), kInvalidArgument));
  }
  write.set_zstd_data(Frame(all));
  ASSERT_OK(Call("Blobs/WriteBatch", write));
  read.set_compress(true);
  const auto response = Call<v1::ReadBatchResponse>("Blobs/ReadBatch", read);
  EXPECT_TRUE(Unframe(response.value().zstd_data()) == all);
  write.mutable_blobs(0)->mutable_digest()->set_size_bytes(uint64_t{1} << 40);
  EXPECT_TRUE(
      FailsWith(Call("Blobs/WriteBatch", write), kInvalidArgument, "limit"));
}

TEST_F(CompressionTest, RemoteExecutionBatchesAreCompressedItemByItem) {
  const std::array<std::string, 4> blobs = {
      Csv(random_, 4096), RandomString(random_, 4096), "wrong", "bomb"};
  reapi::BatchUpdateBlobsRequest write;
  reapi::BatchReadBlobsRequest read;
  for (const std::string& blob : blobs) {
    auto& item = *write.add_requests();
    ToProto(Digest::Of(blob), item.mutable_digest());
    item.set_compressor(reapi::Compressor::ZSTD);
    item.set_data(Frame(blob));
    if (blob.size() == 4096) *read.add_digests() = item.digest();
  }
  write.mutable_requests(2)->set_data(Frame("wrong and long"));
  write.mutable_requests(3)->mutable_digest()->set_size_bytes(int64_t{1} << 40);
  ASSERT_OK_AND_ASSIGN(
      const auto written,
      Call<reapi::BatchUpdateBlobsResponse>(kCas + "BatchUpdateBlobs", write));
  std::vector<int> codes;
  for (const auto& item : written.responses()) {
    codes.push_back(item.status().code());
  }
  EXPECT_THAT(codes, testing::ElementsAre(0, 0, 3, 3));

  const auto fetch = [&] {
    return Call<reapi::BatchReadBlobsResponse>(kCas + "BatchReadBlobs", read)
        .value();
  };
  EXPECT_EQ(fetch().responses(0).data(), blobs[0]);
  read.add_acceptable_compressors(reapi::Compressor::ZSTD);
  const auto items = fetch().responses();
  EXPECT_EQ(items[0].compressor(), reapi::Compressor::ZSTD);
  EXPECT_EQ(Unframe(items[0].data()), blobs[0]);
  EXPECT_EQ(items[1].compressor(), reapi::Compressor::IDENTITY);
  EXPECT_EQ(items[1].data(), blobs[1]);
}

}  // namespace
}  // namespace hasrun
