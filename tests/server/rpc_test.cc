// The API over real gRPC.
#include <thread>

#include "common/files.h"
#include "hasrun/v1/blobs.grpc.pb.h"
#include "proto/grpc_status.h"
#include "tests/server/daemon_fixture.h"

namespace hasrun {
namespace {

class RpcTest : public DaemonFixture {
 protected:
  struct Stream {
    grpc::ClientContext context;
    v1::WriteResponse response;
    std::unique_ptr<grpc::ClientWriter<v1::WriteRequest>> writer;
  };

  // Sends `bytes` as the part of the blob at `offset`, and leaves it open.
  std::unique_ptr<Stream> Send(const Digest& digest, absl::string_view bytes,
                               uint64_t offset = 0) {
    auto stream = std::make_unique<Stream>();
    stream->writer =
        v1::Blobs::Stub(channel_).Write(&stream->context, &stream->response);
    v1::WriteRequest request;
    *request.mutable_digest() = MessageOf(digest);
    request.set_upload_id(upload_id_);
    request.set_offset(offset);
    do {
      request.set_data(std::string(bytes.substr(0, limits::kChunkBytes)));
      bytes.remove_prefix(request.data().size());
      if (!stream->writer->Write(request)) break;
      request.Clear();
    } while (!bytes.empty());
    return stream;
  }

  absl::StatusOr<v1::WriteResponse> Write(const Digest& digest,
                                          absl::string_view bytes,
                                          uint64_t offset = 0) {
    const auto stream = Send(digest, bytes, offset);
    stream->writer->WritesDone();
    RETURN_IF_ERROR(FromGrpc(stream->writer->Finish()));
    return stream->response;
  }

  uint64_t Received(const Digest& digest) {
    v1::QueryWriteRequest request;
    *request.mutable_digest() = MessageOf(digest);
    request.set_upload_id(upload_id_);
    return Call<v1::WriteResponse>("Blobs/QueryWrite", request)
        ->received_bytes();
  }

  void AwaitReceived(const Digest& digest, uint64_t count) {
    const absl::Time deadline = absl::Now() + absl::Seconds(30);
    while (Received(digest) < count) ASSERT_LT(absl::Now(), deadline);
  }

  // The bytes, or the path if that is what comes.
  absl::StatusOr<std::string> Read(const Digest& digest, uint64_t offset = 0,
                                   bool accept_path = false) {
    v1::ReadRequest request;
    *request.mutable_digest() = MessageOf(digest);
    request.set_offset(offset);
    request.set_accept_path(accept_path);
    grpc::ClientContext context;
    const auto reader = v1::Blobs::Stub(channel_).Read(&context, request);
    std::string bytes;
    for (v1::ReadResponse piece; reader->Read(&piece);) {
      bytes += piece.data() + piece.path();
    }
    RETURN_IF_ERROR(FromGrpc(reader->Finish()));
    return bytes;
  }

  const std::string large_ = Large("x", 9'500'000);
  const Digest digest_ = Digest::Of(large_);
  std::string upload_id_ = std::string(16, 'u');
};

TEST_F(RpcTest, LookupAnswersHitsAndMissesInOrder) {
  const Step step = Step("s").File("out", "bytes");
  const auto published =
      Call<v1::PublishResponse>("Cache/Publish", RequestOf(step));
  ASSERT_OK(published);
  EXPECT_EQ(published->outcome(), v1::PublishResponse::STORED);
  v1::LookupRequest request;
  request.add_fingerprints(std::string(32, 'x'));
  request.add_fingerprints(std::string(step.fingerprint().bytes()));
  request.set_inline_bytes(100);
  const auto found = Call<v1::LookupResponse>("Cache/Lookup", request).value();
  ASSERT_EQ(found.results_size(), 2);
  EXPECT_FALSE(found.results(0).has_entry());
  EXPECT_EQ(found.results(1).entry().DebugString(),
            published->entry().DebugString());
  EXPECT_EQ(found.results(1).blobs(0).data(), "bytes");
}

TEST_F(RpcTest, AnswersThatDoNotFitOneMessageAreLeftForTheNext) {
  const Step step = Step("s").File("out", Large("x", 1'900'000));
  ASSERT_OK(Call("Cache/Publish", RequestOf(step)));
  v1::LookupRequest request;
  for (int i = 0; i < 9; ++i) {
    request.add_fingerprints(std::string(step.fingerprint().bytes()));
  }
  request.set_inline_bytes(UINT32_MAX);
  EXPECT_EQ(Call<v1::LookupResponse>("Cache/Lookup", request)->results_size(),
            1);
}

TEST_F(RpcTest, BatchWithOneWrongBlobKeepsNone) {
  v1::WriteBatchRequest write;
  v1::ReadBatchRequest read;
  for (const std::string& bytes :
       {std::string("a"), Large("b"), std::string()}) {
    AddBlob(bytes, *write.add_blobs());
    *read.add_digests() = MessageOf(Digest::Of(bytes));
  }
  write.mutable_blobs(2)->set_data("wrong");
  EXPECT_TRUE(FailsWith(Call("Blobs/WriteBatch", write), kInvalidArgument));
  EXPECT_THAT(Call<v1::ReadBatchResponse>("Blobs/ReadBatch", read)->missing(),
              testing::ElementsAre(0, 1));
  write.mutable_blobs(2)->clear_data();
  ASSERT_OK(Call("Blobs/WriteBatch", write));
  EXPECT_THAT(Call<v1::ReadBatchResponse>("Blobs/ReadBatch", read)->data(),
              testing::ElementsAre("a", Large("b"), ""));
}

TEST_F(RpcTest, StreamsBlobsOfAnySizeBothWays) {
  for (const std::string& bytes :
       {std::string(), std::string("small"), large_}) {
    EXPECT_TRUE(Write(Digest::Of(bytes), bytes).value().complete());
    EXPECT_TRUE(Read(Digest::Of(bytes)).value() == bytes);
  }
  EXPECT_EQ(Read(digest_, large_.size() - 5).value(), large_.substr(9'499'995));
  EXPECT_EQ(Read(digest_, large_.size()).value(), "");
  EXPECT_TRUE(FailsWith(Read(digest_, large_.size() + 1), kInvalidArgument));
  EXPECT_TRUE(FailsWith(Read(Digest::Of("absent")), kNotFound));
  EXPECT_TRUE(Write(digest_, "").value().complete());
}

TEST_F(RpcTest, BrokenUploadResumesWhereItStands) {
  const absl::string_view bytes = large_;
  const auto first = Send(digest_, bytes.substr(0, 3'000'000));
  AwaitReceived(digest_, 3'000'000);
  EXPECT_TRUE(FailsWith(Write(digest_, "x", 3'000'000), kAborted, "earlier"));
  first->context.TryCancel();
  while (FailsWith(Write(digest_, "", 3'000'000), kAborted)) {
  }
  EXPECT_TRUE(FailsWith(Write(digest_, "x", 7), kAborted, "3000000"));
  EXPECT_TRUE(Write(digest_, bytes.substr(3'000'000), 3'000'000)->complete());
  EXPECT_TRUE(Read(digest_).value() == large_);
}

TEST_F(RpcTest, UploadStandsAtZeroAfterARestart) {
  EXPECT_EQ(Write(digest_, large_.substr(0, 100))->received_bytes(), 100U);
  Start({});
  EXPECT_EQ(Received(digest_), 0U);
  EXPECT_TRUE(Write(digest_, large_)->complete());
}

TEST_F(RpcTest, WrongOrSurplusBytesAreNotKept) {
  EXPECT_TRUE(FailsWith(Write(digest_, Large("y", large_.size())),
                        kInvalidArgument, digest_.ToString()));
  EXPECT_TRUE(
      FailsWith(Write(digest_, large_ + "x"), kInvalidArgument, "more"));
  EXPECT_EQ(Received(digest_), 0U);
  EXPECT_THAT(ListDirectory(scratch_ / "data/uploads").value(),
              testing::IsEmpty());
  upload_id_ = "short";
  EXPECT_TRUE(FailsWith(Write(digest_, large_), kInvalidArgument, "16"));
}

TEST_F(RpcTest, PathIsGrantedOnlyOnAUnixSocket) {
  ASSERT_OK(Write(digest_, large_));
  EXPECT_TRUE(ReadTestFile(Read(digest_, 0, true).value()) == large_);
  Start({.listen = {"127.0.0.1:0"}, .insecure = true});
  EXPECT_TRUE(Read(digest_, 0, true).value() == large_);
}

TEST_F(RpcTest, BytesThatAreNoMessageAreRefusedByEveryCall) {
  const auto* pool = google::protobuf::DescriptorPool::generated_pool();
  for (const char* name : {"hasrun.v1.Cache", "hasrun.v1.Blobs"}) {
    const auto* service = pool->FindServiceByName(name);
    for (int i = 0; i < service->method_count(); ++i) {
      const std::string method =
          absl::StrCat("/", name, "/", service->method(i)->name());
      EXPECT_TRUE(FailsWith(CallRaw(method, "\xff\xff"), kInvalidArgument))
          << method;
      EXPECT_TRUE(
          FailsWith(CallRaw(method, "\n\3a b"), kInvalidArgument, "namespace"))
          << method;
    }
  }
}

TEST_F(RpcTest, MalformedPublishIsRefusedByNameAndStoresNothing) {
  using Request = v1::PublishRequest;
  const auto output = [](Request& r) {
    return r.mutable_entry()->mutable_outputs(0);
  };
  const auto provenance = [](Request& r) {
    return r.mutable_entry()->mutable_provenance();
  };
  const std::map<std::string, std::function<void(Request&)>> faults = {
      {"the recipe", [](Request& r) { r.mutable_entry()->clear_recipe(); }},
      {"malformed recipe",
       [&](Request& r) {
         *r.mutable_entry()->mutable_recipe() = output(r)->digest();
       }},
      {"named twice",
       [&](Request& r) {
         r.mutable_entry()->add_outputs()->CopyFrom(r.entry().outputs(0));
       }},
      {"unknown kind", [&](Request& r) { output(r)->clear_kind(); }},
      {"32 raw bytes", [&](Request& r) { output(r)->clear_digest(); }},
      {"its name",
       [&](Request& r) { output(r)->set_name(std::string(4096, 'n')); }},
      {"the entry",
       [&](Request& r) { output(r)->set_name(std::string(600'000, 'n')); }},
      {"a blob of",
       [&](Request& r) {
         output(r)->mutable_digest()->set_size_bytes(UINT64_MAX);
       }},
      {"the label",
       [&](Request& r) { provenance(r)->set_label(std::string(1025, 'l')); }},
      {"microseconds",
       [&](Request& r) { provenance(r)->set_duration_micros(-1); }},
      {"unknown role",
       [](Request& r) { r.add_keys()->set_value(std::string(32, 'k')); }},
      {"20001 keys",
       [](Request& r) {
         while (r.keys_size() <= 20'000) r.add_keys();
       }},
      {"fingerprints", [](Request& r) { r.add_replaces("short"); }},
      {"bytes sent as",
       [](Request& r) { r.mutable_blobs(0)->set_data("wrong"); }},
      {"bytes of blobs",
       [](Request& r) { AddBlob(Large("x", 3'000'000), *r.add_blobs()); }},
  };
  for (const auto& [words, spoil] : faults) {
    Request request = RequestOf(Step("s").File("out", "bytes"));
    spoil(request);
    EXPECT_TRUE(
        FailsWith(Call("Cache/Publish", request), kInvalidArgument, words))
        << words;
  }
  EXPECT_TRUE(FailsWith(Read(Digest::Of("bytes")), kNotFound));
}

TEST_F(RpcTest, BatchesAreServedUpToTheirLimitsAndRefusedPastThem) {
  v1::LookupRequest lookup;
  v1::FindMissingRequest find;
  for (size_t i = 0; i < limits::kBatchItems; ++i) {
    lookup.add_fingerprints(std::string(32, 'x'));
    *find.add_digests() = MessageOf(digest_);
  }
  EXPECT_EQ(Call<v1::LookupResponse>("Cache/Lookup", lookup)->results_size(),
            10'000);
  EXPECT_EQ(
      Call<v1::FindMissingResponse>("Blobs/FindMissing", find)->missing_size(),
      10'000);
  EXPECT_TRUE(
      FailsWith(Call("Blobs/ReadBatch", find), kInvalidArgument, "limit"));
  lookup.add_fingerprints(std::string(32, 'x'));
  *find.add_digests() = MessageOf(digest_);
  EXPECT_TRUE(
      FailsWith(Call("Cache/Lookup", lookup), kInvalidArgument, "limit"));
  EXPECT_TRUE(
      FailsWith(Call("Blobs/FindMissing", find), kInvalidArgument, "limit"));
  v1::ListEntriesRequest list;
  list.set_page_token(std::string(70, '\xff'));
  EXPECT_OK(Call("Cache/ListEntries", list));
  list.set_fingerprint_prefix("XYZ");
  EXPECT_TRUE(
      FailsWith(Call("Cache/ListEntries", list), kInvalidArgument, "XYZ"));
}

TEST_F(RpcTest, OverloadIsRefusedAndPasses) {
  Start({.max_streams = 1});
  const auto first = Send(digest_, large_.substr(1));
  AwaitReceived(digest_, 1);
  EXPECT_TRUE(FailsWith(Read(Digest()), kUnavailable, "overloaded"));
  first->context.TryCancel();
  // A stream's place is free only a moment after its caller has the answer.
  absl::Status status;
  do {
    status = StatusOf(Read(Digest()));
  } while (absl::IsUnavailable(status));
  EXPECT_OK(status);
}

TEST_F(RpcTest, StoppingLetsAnUploadFinish) {
  const auto stream = Send(digest_, large_.substr(0, large_.size() - 1));
  AwaitReceived(digest_, 1);
  EXPECT_EQ(daemon_->IdleTime(), absl::ZeroDuration());
  std::jthread stopper([&] { daemon_.reset(); });
  while (Read(Digest()).ok()) {
  }
  v1::WriteRequest last;
  last.set_data(large_.substr(large_.size() - 1));
  stream->writer->WriteLast(last, {});
  EXPECT_OK(FromGrpc(stream->writer->Finish()));
  stopper.join();
  Start({});
  EXPECT_TRUE(Read(digest_).value() == large_);
}

TEST_F(RpcTest, ServesHealthAndReflection) {
  EXPECT_EQ(CallRaw("/grpc.health.v1.Health/Check", "").value(), "\x08\x01");
  const std::string list_services("\x3a\x00", 2);
  EXPECT_THAT(
      CallRaw("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
              list_services)
          .value(),
      testing::HasSubstr("hasrun.v1.Cache"));
}

}  // namespace
}  // namespace hasrun
