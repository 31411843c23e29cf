#include "client/src/step/outside_paths.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "client/src/base/environment.h"
#include "client/src/base/paths.h"
#include "client/src/local/snapshot.h"
#include "client/src/outside/outside_objects.h"
#include "client/src/staging/lazy_files.h"
#include "client/src/staging/make_lazy.h"
#include "client/src/staging/restore.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr absl::string_view kS3Scheme = "s3://";
// Each time, someone else has written an object between our look and our use.
constexpr int kLooks = 3;

// Holds objects that are read to hash them. The next run clears a crashed
// one's.
class ScratchBeside {
 public:
  explicit ScratchBeside(const std::string& path)
      : path_(JoinPath(ParentOf(path),
                       kPartialPrefix + Hash::Of(HostName() + ":s3:" + path)
                                            .ToString()
                                            .substr(0, 16))) {
    RemoveRecursively(path_).IgnoreError();
  }
  ScratchBeside(const ScratchBeside&) = delete;
  ScratchBeside& operator=(const ScratchBeside&) = delete;
  ~ScratchBeside() { RemoveRecursively(path_).IgnoreError(); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

template <typename Attempt>
auto WhileObjectsChange(Attempt attempt) {
  for (int look = 1;; ++look) {
    auto result = attempt();
    if (!absl::IsAborted(result.status()) || look == kLooks) return result;
  }
}

absl::StatusOr<std::vector<std::string>> StageInOnce(
    Session& session, const OutsidePath& input, const std::string& summary,
    absl::string_view lock_name) {
  ASSIGN_OR_RETURN(Survey survey, session.outside->Look(input.address));
  if (survey.objects.empty()) {
    return InvalidArgument(
        "there is nothing at ", Quote(input.address.ToString()),
        input.address.is_prefix() ? "" : "; a prefix ends with a slash");
  }
  std::string tree;
  // Before any bytes move.
  RETURN_IF_ERROR(survey.ToOutput(tree).status());
  std::vector<SeenObject*> unknown;
  for (SeenObject& seen : survey.objects) {
    if (!seen.digest) unknown.push_back(&seen);
  }
  const std::string& path = input.place.path;
  RETURN_IF_ERROR(MakeDirectories(std::string(ParentOf(path))));
  const ScratchBeside scratch(path);
  ASSIGN_OR_RETURN(auto copies,
                   session.outside->Learn(survey, unknown, scratch.path()));
  ASSIGN_OR_RETURN(Output content,
                   session.outside->Adopt(survey, std::move(copies)));
  content.name = input.place.name;
  std::vector<Placement> placements(1);
  ASSIGN_OR_RETURN(placements[0],
                   Place(session, content, {}, path, Placement::Mode::kWhole));
  placements[0].linked = input.place.linked;
  BlobMap at_hand;
  // Nobody has run a step on a version that is new, so this one is about to.
  if (unknown.empty()) {
    RETURN_IF_ERROR(MakeLazy(session, {.summary = summary},
                             absl::MakeSpan(placements), at_hand));
  }
  return RestorePlacements(session, placements, at_hand, lock_name);
}

// By key. An empty directory is an empty object whose key ends in a slash.
using WantedObjects = std::map<std::string, ObjectFile>;

absl::StatusOr<WantedObjects> ObjectsFor(Session& session,
                                         const OutsidePath& output) {
  ASSIGN_OR_RETURN(Snapshot snapshot,
                   Snapshot::Take(output.place.path, {Links::kFollow}));
  session.digests.Identify(absl::MakeSpan(snapshot.files));
  const S3Address& address = output.address;
  const std::vector<TreeNode>& nodes = snapshot.nodes;
  if (nodes.front().is_file() == address.is_prefix()) {
    return InvalidArgument(
        "a directory needs an address that ends with a slash, and a file one "
        "that doesn't");
  }
  WantedObjects wanted;
  auto file = snapshot.files.begin();
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::string key = address.key + nodes[i].path;
    ObjectFile object;
    if (nodes[i].kind == TreeNode::Kind::kSymlink) {
      return InvalidArgument("the link ", Quote(file->path),
                             " leads to no file, and S3 has no links");
    }
    if (nodes[i].is_file()) {
      RETURN_IF_ERROR(file->status);
      object = {{}, file->path, file->digest, file->stamp.changed_nanos};
      ++file;
    } else if (i + 1 < nodes.size() &&
               (i == 0 || IsWithin(nodes[i + 1].path, nodes[i].path))) {
      continue;
    } else if (i > 0) {
      key += '/';
    }
    if (key.empty()) return InvalidArgument("it is empty");
    ASSIGN_OR_RETURN(
        object.object.address,
        S3Address::Parse(S3Address{address.bucket, key}.ToString()));
    object.object.size_bytes = object.digest.size_bytes();
    wanted.emplace(std::move(key), std::move(object));
  }
  return wanted;
}

// Those that nobody recorded may hold the very bytes that are wanted there.
absl::Status CompareUnknown(Session& session, const OutsidePath& output,
                            const WantedObjects& wanted, Survey& survey) {
  std::vector<SeenObject*> unknown;
  for (SeenObject& seen : survey.objects) {
    const std::string& key = seen.object.address.key;
    const auto found = wanted.lower_bound(key);
    const bool marks_a_directory =
        seen.object.size_bytes == 0 && key.ends_with('/') &&
        found != wanted.end() && found->first.starts_with(key);
    if (marks_a_directory) continue;
    if (found == wanted.end() || found->first != key) {
      return FailedPrecondition(
          Quote(seen.object.address.ToString()),
          " is no part of it, and hasrun deletes nothing in a bucket; delete "
          "that yourself, or choose another prefix");
    }
    if (!seen.digest &&
        seen.object.size_bytes == found->second.digest.size_bytes()) {
      unknown.push_back(&seen);
    }
  }
  const ScratchBeside scratch(output.place.path);
  return session.outside->Learn(survey, unknown, scratch.path()).status();
}

absl::StatusOr<Output> StageOutOnce(Session& session, const OutsidePath& output,
                                    WantedObjects wanted) {
  ASSIGN_OR_RETURN(Survey survey, session.outside->Look(output.address));
  RETURN_IF_ERROR(CompareUnknown(session, output, wanted, survey));
  std::vector<SeenObject> standing;
  for (SeenObject& seen : survey.objects) {
    const auto found = wanted.find(seen.object.address.key);
    if (found == wanted.end() || seen.digest == found->second.digest) {
      if (found != wanted.end()) wanted.erase(found);
      standing.push_back(std::move(seen));
    } else if (seen.written) {
      found->second.object.etag = seen.object.etag;
    } else {
      return FailedPrecondition(
          Quote(seen.object.address.ToString()),
          " has other bytes, which hasrun has no record of writing; delete it "
          "yourself, or choose another key");
    }
  }
  std::vector<ObjectFile> files;
  files.reserve(wanted.size());
  for (auto& [key, file] : wanted) files.push_back(std::move(file));
  ASSIGN_OR_RETURN(survey.objects, session.outside->Upload(std::move(files)));
  survey.objects.insert(survey.objects.end(), standing.begin(), standing.end());
  return session.outside->Adopt(survey);
}

}  // namespace

absl::StatusOr<std::vector<OutsidePath>> TakeOutsidePaths(
    Session& session, std::vector<std::string>& paths) {
  std::vector<OutsidePath> outside;
  std::vector<std::string> places;
  for (std::string& path : paths) {
    const size_t equals = path.find(absl::StrCat("=", kS3Scheme));
    if (equals == 0 || absl::StartsWith(path, kS3Scheme)) {
      return InvalidArgument(
          "an object needs a local name for the command to use, as in "
          "data.csv=s3://bucket/data.csv");
    }
    if (equals == std::string::npos) continue;
    ASSIGN_OR_RETURN(S3Address address,
                     S3Address::Parse(path.substr(equals + 1)));
    path.resize(equals);
    if (path.ends_with('/') && !address.is_prefix()) {
      return InvalidArgument(Quote(path), " is a directory, so end ",
                             Quote(address.ToString()), " with a slash too");
    }
    if (address.is_prefix() && !path.ends_with('/')) path += '/';
    ASSIGN_OR_RETURN(std::vector<DeclaredOutput> one,
                     ResolveOutputs(session, {path}, {}));
    outside.push_back({std::move(one.front()), std::move(address)});
    places.push_back(path);
  }
  ASSIGN_OR_RETURN(const std::vector<DeclaredOutput> distinct,
                   ResolveOutputs(session, places, {}));
  if (distinct.size() == outside.size()) return outside;
  return InvalidArgument("two objects have one local name; give each its own");
}

absl::StatusOr<std::vector<std::string>> StageIn(Session& session,
                                                 const OutsidePath& input,
                                                 const std::string& summary) {
  // Or a pointer could take the place of what another step has just fetched.
  const FetchLock lock(session, input.place.path);
  auto displaced = WhileObjectsChange(
      [&] { return StageInOnce(session, input, summary, lock.name); });
  RETURN_IF_ERROR(
      Annotate(displaced.status(), "the input ", Quote(input.place.name)));
  return displaced;
}

absl::Status CheckOutsideOutputs(Session& session, const Entry& entry) {
  for (const Output& output : entry.outputs) {
    if (!output.outside) continue;
    absl::Status status = session.outside->Check(output);
    if (absl::IsCancelled(status)) return status;
    // One that can't be read is as good as gone, and no failure of the cache's.
    if (!status.ok()) return absl::DataLossError(status.message());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> CheckDestination(Session& session,
                                             const OutsidePath& output) {
  const absl::StatusOr<Survey> survey = session.outside->Look(output.address);
  RETURN_IF_ERROR(
      Annotate(survey.status(), "the output ", Quote(output.place.name)));
  for (const SeenObject& seen : survey->objects) {
    if (seen.written || seen.object.address.is_prefix()) continue;
    return absl::StrCat("hasrun didn't write ",
                        Quote(seen.object.address.ToString()),
                        ", and won't replace it: the step will fail at its "
                        "end unless it gives the same bytes");
  }
  return "";
}

absl::StatusOr<Output> StageOut(Session& session, const OutsidePath& output) {
  const absl::StatusOr<WantedObjects> wanted = ObjectsFor(session, output);
  absl::StatusOr<Output> staged = wanted.ok() ? WhileObjectsChange([&] {
    return StageOutOnce(session, output, *wanted);
  })
                                              : wanted.status();
  RETURN_IF_ERROR(Annotate(staged.status(), "the output ",
                           Quote(output.place.name),
                           " is here, but can't go to S3"));
  return staged;
}

absl::StatusOr<Output> DescribeAsObjects(Session& session,
                                         const OutsidePath& output) {
  ASSIGN_OR_RETURN(const WantedObjects wanted, ObjectsFor(session, output));
  Survey survey{output.address};
  for (const auto& [key, file] : wanted) {
    survey.objects.push_back({file.object, file.digest});
  }
  std::string tree;
  return survey.ToOutput(tree);
}

void PointDraftOutside(const OutsidePath& output, Output staged, Draft& draft) {
  std::erase_if(draft.blobs, [&](const BlobSource& blob) {
    return !blob.path.empty() && IsWithin(blob.path, output.place.path);
  });
  Publication& publication = draft.publication;
  for (Output& own : publication.entry.outputs) {
    if (own.name != output.place.name) continue;
    if (own.digest != staged.digest && !staged.digest.empty()) {
      publication.keys.push_back({EntryKey::Role::kMade, staged.digest.hash()});
    }
    const auto described = std::ranges::find_if(draft.blobs, [&](auto& blob) {
      return blob.path.empty() && blob.digest == own.digest;
    });
    if (own.kind == Output::Kind::kTree && described != draft.blobs.end()) {
      draft.blobs.erase(described);
    }
    staged.name = own.name;
    own = std::move(staged);
    return;
  }
}

bool IsOutsidePath(absl::string_view typed) {
  return absl::StrContains(typed, absl::StrCat("=", kS3Scheme));
}

}  // namespace hasrun
