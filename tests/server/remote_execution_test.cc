// The unary calls of the Remote Execution API, and GetTree.
#include "hasrun/v1/admin.pb.h"
#include "proto/reapi_convert.h"
#include "tests/server/daemon_fixture.h"

namespace hasrun {
namespace {

using enum absl::StatusCode;
using testing::ElementsAre;
using testing::IsEmpty;

reapi::Digest Named(const std::string& bytes) {
  reapi::Digest digest;
  ToProto(Digest::Of(bytes), &digest);
  return digest;
}

reapi::ActionResult WithFile(const std::string& bytes) {
  reapi::ActionResult result;
  reapi::OutputFile& file = *result.add_output_files();
  file.set_path("out");
  *file.mutable_digest() = Named(bytes);
  return result;
}

reapi::Directory DirectoryOf(const std::vector<std::string>& files,
                             const std::vector<reapi::Directory>& inner = {}) {
  reapi::Directory directory;
  for (const std::string& bytes : files) {
    *directory.add_files()->mutable_digest() = Named(bytes);
  }
  for (const reapi::Directory& child : inner) {
    *directory.add_directories()->mutable_digest() =
        Named(child.SerializeAsString());
  }
  return directory;
}

class RemoteExecutionTest : public DaemonFixture {
 protected:
  static std::string Path(const char* method) {
    return absl::StrCat("/build.bazel.remote.execution.v2.", method);
  }

  template <typename Response, typename Request>
  absl::StatusOr<Response> Ask(const char* method, Request request) {
    request.set_instance_name(instance_);
    return Call<Response>(Path(method), request);
  }

  auto Upload(const reapi::BatchUpdateBlobsRequest& request) {
    return Ask<reapi::BatchUpdateBlobsResponse>(
        "ContentAddressableStorage/BatchUpdateBlobs", request);
  }

  void Upload(const std::vector<std::string>& blobs) {
    reapi::BatchUpdateBlobsRequest request;
    for (const std::string& bytes : blobs) {
      auto& item = *request.add_requests();
      *item.mutable_digest() = Named(bytes);
      item.set_data(bytes);
    }
    ASSERT_OK_AND_ASSIGN(const auto response, Upload(request));
    for (const auto& item : response.responses()) {
      EXPECT_EQ(item.status().code(), 0);
    }
  }

  auto FindMissing(const reapi::FindMissingBlobsRequest& request) {
    return Ask<reapi::FindMissingBlobsResponse>(
        "ContentAddressableStorage/FindMissingBlobs", request);
  }

  std::vector<std::string> Missing(const std::vector<std::string>& blobs) {
    reapi::FindMissingBlobsRequest request;
    std::map<std::string, std::string> by_hash;
    for (const std::string& bytes : blobs) {
      *request.add_blob_digests() = Named(bytes);
      by_hash[Named(bytes).hash()] = bytes;
    }
    const auto response = FindMissing(request);
    std::vector<std::string> missing;
    for (const auto& digest : response.value().missing_blob_digests()) {
      missing.push_back(by_hash.at(digest.hash()));
      EXPECT_EQ(digest.size_bytes(), std::ssize(missing.back()));
    }
    return missing;
  }

  absl::StatusOr<reapi::ActionResult> Update(const reapi::ActionResult& result,
                                             const std::string& action = "a") {
    reapi::UpdateActionResultRequest request;
    *request.mutable_action_digest() = Named(action);
    *request.mutable_action_result() = result;
    return Ask<reapi::ActionResult>("ActionCache/UpdateActionResult", request);
  }

  absl::StatusOr<reapi::ActionResult> Get(
      const std::string& action = "a",
      reapi::GetActionResultRequest request = {}) {
    *request.mutable_action_digest() = Named(action);
    return Ask<reapi::ActionResult>("ActionCache/GetActionResult", request);
  }

  // Moves on a day, which ends every hold, and frees what nothing needs.
  void CollectGarbage() {
    Start({}, {.clock = [days = ++days_] {
            return absl::Now() + absl::Hours(24 * days);
          }});
    ASSERT_OK(Call("Admin/Collect", v1::CollectRequest()));
  }

  std::string instance_;
  int days_ = 0;
};

TEST_F(RemoteExecutionTest, ResultComesBackWithFieldsThatWeDoNotKnow) {
  Upload({"made"});
  // exit_code = 7, and one of each kind of symlink.
  const std::string unknown("\x20\x07\x52\x03\x0a\x01x\x62\x03\x0a\x01y");
  reapi::ActionResult result;
  ASSERT_TRUE(
      result.ParseFromString(WithFile("made").SerializeAsString() + unknown));
  EXPECT_TRUE(FailsWith(Get(), kNotFound));
  ASSERT_OK(Update(result));
  Start({});
  ASSERT_OK_AND_ASSIGN(const auto found, Get());
  EXPECT_TRUE(found.has_execution_metadata());
  EXPECT_EQ(found.output_files(0).digest().hash(), Named("made").hash());
  EXPECT_TRUE(absl::EndsWith(found.SerializeAsString(), unknown));
}

TEST_F(RemoteExecutionTest, LaterResultTakesThePlaceOfTheEarlier) {
  Upload({"old", "new"});
  ASSERT_OK(Update(WithFile("old")));
  ASSERT_OK(Update(WithFile("new")));
  EXPECT_EQ(Get()->output_files(0).digest().hash(), Named("new").hash());
  CollectGarbage();
  EXPECT_THAT(Missing({"old", "new"}), ElementsAre("old"));
}

TEST_F(RemoteExecutionTest, ActionsAndStepsNeverAnswerForEachOther) {
  const Step step = Step("step").File("out", "made");
  ASSERT_OK(Call("Cache/Publish", RequestOf(step)));
  reapi::GetActionResultRequest get;
  get.mutable_action_digest()->set_hash(step.fingerprint().ToString());
  get.mutable_action_digest()->set_size_bytes(1);
  EXPECT_TRUE(FailsWith(
      Ask<reapi::ActionResult>("ActionCache/GetActionResult", get), kNotFound));

  ASSERT_OK(Update(WithFile("made")));
  v1::LookupRequest lookup;
  lookup.add_fingerprints(std::string(Hash::Of("a").bytes()));
  EXPECT_FALSE(
      Call<v1::LookupResponse>("Cache/Lookup", lookup)->results(0).has_entry());
}

TEST_F(RemoteExecutionTest, InstancesShareNothing) {
  instance_ = "lab/one";
  Upload({"secret"});
  ASSERT_OK(Update(WithFile("secret")));
  instance_ = "lab/two";
  EXPECT_TRUE(FailsWith(Get(), kNotFound));
  EXPECT_THAT(Missing({"secret", ""}), ElementsAre("secret"));
  EXPECT_TRUE(FailsWith(Update(WithFile("secret")), kFailedPrecondition));
}

TEST_F(RemoteExecutionTest, ResultNeedsAndThenKeepsEveryBlobThatItLeadsTo) {
  reapi::Tree tree;
  *tree.add_children() = DirectoryOf({"deep in the tree"});
  *tree.mutable_root() = DirectoryOf({"in the tree", ""}, {tree.children(0)});
  const reapi::Directory inner = DirectoryOf({"in a directory"});
  const reapi::Directory root = DirectoryOf({}, {inner, inner});
  reapi::ActionResult result = WithFile("file");
  *result.mutable_stdout_digest() = Named("said");
  *result.mutable_stderr_digest() = Named("warned");
  *result.add_output_directories()->mutable_tree_digest() =
      Named(tree.SerializeAsString());
  *result.add_output_directories()->mutable_root_directory_digest() =
      Named(root.SerializeAsString());
  const std::vector<std::string> needed = {"file",
                                           "said",
                                           "warned",
                                           tree.SerializeAsString(),
                                           "in the tree",
                                           "deep in the tree",
                                           "in a directory",
                                           root.SerializeAsString(),
                                           inner.SerializeAsString()};
  for (size_t i = 0; i < needed.size(); ++i) {
    instance_ = absl::StrCat("lacking-", i);
    std::vector<std::string> others = needed;
    std::erase(others, needed[i]);
    Upload(others);
    EXPECT_TRUE(FailsWith(Update(result), kFailedPrecondition,
                          Named(needed[i]).hash()));
    EXPECT_TRUE(FailsWith(Get(), kNotFound));
  }
  Upload({needed.back(), "loose"});
  ASSERT_OK(Update(result));
  CollectGarbage();
  EXPECT_THAT(Missing({"loose"}), ElementsAre("loose"));
  EXPECT_THAT(Missing(needed), IsEmpty());
  const auto check = Call<v1::CheckResponse>("Admin/Check", v1::CheckRequest());
  EXPECT_EQ(check->entries(), 1U);
  EXPECT_EQ(check->problems(), 0U);

  v1::EvictRequest evict;
  evict.set_namespace_name(instance_);
  evict.mutable_selector()->add_fingerprints(Named("a").hash().substr(0, 8));
  EXPECT_EQ(Call<v1::EvictResponse>("Admin/Evict", evict)->entries(), 1U);
  CollectGarbage();
  EXPECT_EQ(Missing(needed), needed);
}

TEST_F(RemoteExecutionTest, BytesAreInlinedOnlyWhenAskedForAndIfTheyFit) {
  const std::string large(3 << 20, 'x');
  reapi::ActionResult result = WithFile("small");
  result.mutable_output_files(0)->set_contents("small");
  result.set_stdout_raw("said");
  result.set_stderr_raw(large);
  ASSERT_OK(Update(result));
  EXPECT_EQ(Get()->stdout_digest().hash(), Named("said").hash());
  EXPECT_LT(Get()->ByteSizeLong(), 300U);

  reapi::GetActionResultRequest request;
  request.set_inline_stdout(true);
  request.set_inline_stderr(true);
  request.add_inline_output_files("out");
  ASSERT_OK_AND_ASSIGN(const auto found, Get("a", request));
  EXPECT_EQ(found.stdout_raw(), "said");
  EXPECT_EQ(found.output_files(0).contents(), "small");
  EXPECT_EQ(found.stderr_raw(), "");
  EXPECT_THAT(Missing({large}), IsEmpty());

  result.mutable_output_files(0)->set_contents("other");
  EXPECT_TRUE(FailsWith(Update(result), kInvalidArgument, "have the digest"));
}

TEST_F(RemoteExecutionTest, BatchesHaveAStatusForEachBlob) {
  reapi::BatchUpdateBlobsRequest upload;
  reapi::BatchReadBlobsRequest read;
  for (const char* claimed : {"true", "lie", ""}) {
    auto& item = *upload.add_requests();
    *read.add_digests() = *item.mutable_digest() = Named(claimed);
    item.set_data(*claimed ? "true" : "");
  }
  const auto codes = [](const auto& response) {
    std::vector<absl::StatusCode> found;
    for (const auto& item : response.value().responses()) {
      found.push_back(static_cast<absl::StatusCode>(item.status().code()));
    }
    return found;
  };
  EXPECT_THAT(codes(Upload(upload)), ElementsAre(kOk, kInvalidArgument, kOk));
  const auto answer = Ask<reapi::BatchReadBlobsResponse>(
      "ContentAddressableStorage/BatchReadBlobs", read);
  EXPECT_THAT(codes(answer), ElementsAre(kOk, kNotFound, kOk));
  EXPECT_EQ(answer->responses(0).data(), "true");
}

TEST_F(RemoteExecutionTest, FindMissingAgreesWithWhatWasUploaded) {
  std::mt19937_64 random = SeededRandom();
  // More than a native batch, as Bazel sends them.
  std::vector<std::string> all(15'000);
  std::vector<std::string> present;
  std::vector<std::string> absent;
  for (std::string& bytes : all) {
    bytes = RandomString(random, 16 + random() % 200);
    (random() % 2 ? present : absent).push_back(bytes);
  }
  EXPECT_EQ(Missing(all), all);
  Upload(present);
  EXPECT_EQ(Missing(all), absent);
  EXPECT_EQ(Missing(all), absent);
}

TEST_F(RemoteExecutionTest, MalformedDigestsAreRefused) {
  const std::string hash = Named("x").hash();
  const std::vector<std::pair<std::string, int64_t>> digests = {
      {hash, -1},
      {hash, 0},
      {Named("").hash(), 1},
      {hash.substr(1), 1},
      {"g" + hash.substr(1), 1},
      {hash.substr(1) + "\x10", 1},
      {hash, INT64_MAX}};
  for (const auto& [text, size_bytes] : digests) {
    reapi::FindMissingBlobsRequest request;
    request.add_blob_digests()->set_hash(text);
    request.mutable_blob_digests(0)->set_size_bytes(size_bytes);
    EXPECT_TRUE(FailsWith(FindMissing(request), kInvalidArgument)) << text;
  }
  reapi::FindMissingBlobsRequest blake3;
  blake3.set_digest_function(static_cast<reapi::DigestFunction::Value>(9));
  EXPECT_TRUE(FailsWith(FindMissing(blake3), kInvalidArgument, "SHA-256"));
  for (const char* cut : {"\x12", "\x12\x05\x0a", "\x12\x02\x0a\x40", "\x07"}) {
    EXPECT_TRUE(FailsWith(
        CallRaw(Path("ContentAddressableStorage/FindMissingBlobs"), cut),
        kInvalidArgument));
  }
}

TEST_F(RemoteExecutionTest, TreeComesInPagesThatCanBeResumed) {
  const reapi::Directory leaf = DirectoryOf({"leaf"});
  const reapi::Directory lost = DirectoryOf({"lost"});
  const reapi::Directory middle = DirectoryOf({"middle"}, {leaf});
  const reapi::Directory root = DirectoryOf({}, {lost, middle, middle});
  reapi::GetTreeRequest request;
  *request.mutable_root_digest() = Named(root.SerializeAsString());
  request.set_page_size(2);
  const auto ask = [&] {
    return Exchange(channel_, Path("ContentAddressableStorage/GetTree"),
                    {request.SerializeAsString()});
  };
  EXPECT_TRUE(FailsWith(ask(), kNotFound));
  Upload({root.SerializeAsString(), middle.SerializeAsString(),
          leaf.SerializeAsString()});
  ASSERT_OK_AND_ASSIGN(const auto pages, ask());
  ASSERT_EQ(pages.size(), 2U);
  reapi::GetTreeResponse page;
  ASSERT_TRUE(page.ParseFromString(pages[0]));
  ASSERT_EQ(page.directories_size(), 2);
  EXPECT_EQ(page.directories(1).SerializeAsString(),
            middle.SerializeAsString());
  request.set_page_token(page.next_page_token());
  EXPECT_THAT(*ask(), ElementsAre(pages[1]));
  ASSERT_TRUE(page.ParseFromString(pages[1]));
  EXPECT_EQ(page.directories(0).SerializeAsString(), leaf.SerializeAsString());
  EXPECT_EQ(page.next_page_token(), "");
}

}  // namespace
}  // namespace hasrun
