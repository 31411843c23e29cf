// Entries that no hasrun would write, as a namespace's writer could store them.
#include <unistd.h>

#include "client/src/observe/undeclared_outputs.h"
#include "client/src/staging/restore.h"
#include "client/src/staging/upload.h"
#include "client/src/step/restore_entry.h"
#include "tests/client/library_fixture.h"

namespace hasrun {
namespace {

using NodeKind = TreeNode::Kind;

class HostileEntryTest : public LibraryTest {
 protected:
  void SetUp() override {
    ASSERT_OK(MakeDirectories(scratch_ / "w/.git/hooks"));
    ASSERT_OK(MakeDirectories(scratch_ / "outside"));
    ASSERT_OK_AND_ASSIGN(session_, Session::Open(scratch_ / "w"));
  }

  Entry Publish(const std::string& name, Output::Kind kind,
                const std::string& bytes) {
    Draft draft{{},
                {BlobSource::Of(Recipe().Add(name, bytes, "").Encode()),
                 BlobSource::Of(bytes)}};
    draft.publication.entry = {draft.blobs[0].digest,
                               {{name, kind, draft.blobs[1].digest}}};
    return UploadAndPublish(session_->connection(), draft).value().entry;
  }

  // As an observed hit would.
  absl::Status RestoreUndeclared(std::vector<TreeNode> nodes) {
    const Entry entry = Publish(kUndeclaredOutputs, Output::Kind::kTree,
                                Tree::Create(std::move(nodes))->Encode());
    ASSIGN_OR_RETURN(const Match match,
                     PlaceUndeclared(*session_, {entry}, {}, {}));
    return RestorePlacements(*session_, match.undeclared, {}, "").status();
  }

  bool Exists(const std::string& name) {
    return access((scratch_ / name).c_str(), F_OK) == 0;
  }

  std::unique_ptr<Session> session_;
};

TEST_F(HostileEntryTest, NeverWritesWhatMakesProgramsRun) {
  const std::vector<std::vector<TreeNode>> trees = {
      {{"hasrun.toml"}},
      {{".git", NodeKind::kDirectory}, {".git/config"}},
      {{"a", NodeKind::kDirectory}, {"a/.GIT"}},
      {{".hasrun", NodeKind::kSymlink, {}, "x"}},
      {{"hooks", NodeKind::kSymlink, {}, ".git/hooks"}},
      {{"out", NodeKind::kSymlink, {}, "../outside"}},
      {{"here", NodeKind::kSymlink, {}, "."},
       {"up", NodeKind::kSymlink, {}, "here/.."}},
  };
  for (const std::vector<TreeNode>& nodes : trees) {
    EXPECT_TRUE(FailsWith(RestoreUndeclared(nodes),
                          absl::StatusCode::kFailedPrecondition))
        << nodes.back().path;
  }
  EXPECT_THAT(ListDirectory(scratch_ / "w").value(),
              testing::ElementsAre(".git"));
}

TEST_F(HostileEntryTest, CannotWriteThroughALinkThatAnotherEntryLeft) {
  ASSERT_OK(RestoreEntry(
      *session_, Publish("link", Output::Kind::kSymlink, scratch_ / "outside"),
      {}, ""));
  EXPECT_TRUE(
      FailsWith(RestoreUndeclared({{"link", NodeKind::kDirectory}, {"link/f"}}),
                absl::StatusCode::kFailedPrecondition, "through the link"));
  EXPECT_FALSE(Exists("outside/f"));
}

TEST_F(HostileEntryTest, OutputNamesLeadNowhereOutside) {
  for (const std::string& name :
       {std::string("../outside/f"), scratch_ / "outside/g"}) {
    ASSERT_OK(RestoreEntry(*session_, Publish(name, Output::Kind::kFile, "x"),
                           {}, ""));
  }
  EXPECT_THAT(ListDirectory(scratch_ / "outside").value(), testing::IsEmpty());
  EXPECT_TRUE(Exists("w/f") && Exists("w/g"));
  for (const char* name : {"..", ".git/hooks/pre-commit"}) {
    EXPECT_TRUE(FailsWith(
        RestoreEntry(*session_, Publish(name, Output::Kind::kExecutable, "x"),
                     {}, ""),
        absl::StatusCode::kFailedPrecondition, "never restored"));
  }
}

TEST_F(HostileEntryTest, CannotReplaceTheWorkspaceItself) {
  const Entry entry = Publish(kUndeclaredOutputs, Output::Kind::kFile, "x");
  EXPECT_FALSE(PlaceUndeclared(*session_, {entry}, {}, {}).ok());
  EXPECT_FALSE(RestoreEntry(*session_, entry, {}, "").ok());
}

}  // namespace
}  // namespace hasrun
