#include "client/src/outside/outside_objects.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "client/src/base/paths.h"
#include "client/src/base/text_sketch.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "common/tree.h"

namespace hasrun {
namespace {

using Request = HelperMessage::Type;

// A long-lived client forgets them all rather than grow.
constexpr size_t kAddressesKept = 1000;

std::string VersionOf(const S3Object& object) {
  return absl::StrCat(object.etag, object.version_id.empty() ? "" : " ",
                      object.version_id);
}

std::string UriOf(const Output& output) {
  return output.outside.value_or(Output::Outside()).uri;
}

// An observed step searches its small inputs for the names of variables.
std::string SketchOf(const ObjectFile& file) {
  constexpr size_t kLargestSketchedBytes = 64 * limits::kKiB;
  if (file.digest.size_bytes() > kLargestSketchedBytes) return "";
  const std::string content =
      file.digest.empty()
          ? ""
          : ReadFile(file.path, kLargestSketchedBytes).value_or("");
  return Digest::Of(content) == file.digest ? SketchText(content) : "";
}

absl::Status NoLongerThere(const Output& output) {
  return absl::DataLossError(
      absl::StrCat(Quote(UriOf(output)), " has changed or is gone"));
}

}  // namespace

bool Survey::AllKnown() const {
  return std::ranges::all_of(
      objects, [](const SeenObject& seen) { return seen.digest.has_value(); });
}

absl::StatusOr<Output> Survey::ToOutput(std::string& tree) const {
  Output output{.outside = {{address.ToString()}}};
  if (!address.is_prefix()) {
    output.digest = objects.at(0).digest.value_or(Digest());
    output.outside->version = VersionOf(objects[0].object);
    return output;
  }
  std::vector<TreeNode> nodes;
  absl::flat_hash_set<absl::string_view> directories;
  for (const SeenObject& seen : objects) {
    absl::string_view path = seen.object.address.key;
    path.remove_prefix(address.key.size());
    // An empty object whose key ends in a slash stands for a directory.
    if (seen.object.size_bytes > 0 || !(path.empty() || path.back() == '/')) {
      nodes.push_back({std::string(path), TreeNode::Kind::kFile,
                       seen.digest.value_or(Digest())});
    }
    for (size_t end = path.find('/'); end != absl::string_view::npos;
         end = path.find('/', end + 1)) {
      if (directories.insert(path.substr(0, end)).second) {
        nodes.push_back(
            {std::string(path.substr(0, end)), TreeNode::Kind::kDirectory});
      }
    }
  }
  std::ranges::sort(nodes, TreeOrder, &TreeNode::path);
  const absl::StatusOr<Tree> made = Tree::Create(std::move(nodes));
  if (!made.ok()) {
    return FailedPrecondition("the keys under ", Quote(address.ToString()),
                              " can't all be files: ", made.status().message());
  }
  tree = made->Encode();
  output.kind = Output::Kind::kTree;
  output.digest = Digest::Of(tree);
  return output;
}

absl::StatusOr<Survey> OutsideObjects::Look(const S3Address& address) {
  ASSIGN_OR_RETURN(HelperMessage reply,
                   helper_.Ask({Request::kLook, {ObjectFile{{address}}}}));
  RETURN_IF_ERROR(reply.status);
  Survey survey{address, std::move(reply.endpoint)};
  survey.objects.reserve(reply.files.size());
  for (ObjectFile& file : reply.files) {
    survey.objects.push_back({std::move(file.object)});
  }
  records_.Recall(survey.endpoint, absl::MakeSpan(survey.objects));
  return survey;
}

absl::StatusOr<absl::flat_hash_map<Digest, std::string>> OutsideObjects::Learn(
    const Survey& survey, absl::Span<SeenObject* const> objects,
    const std::string& directory) {
  absl::flat_hash_map<Digest, std::string> copies;
  if (objects.empty()) return copies;
  RETURN_IF_ERROR(MakeDirectories(directory));
  HelperMessage request{Request::kDownload};
  for (size_t i = 0; i < objects.size(); ++i) {
    request.files.push_back(
        {objects[i]->object, JoinPath(directory, absl::StrCat(i))});
  }
  ASSIGN_OR_RETURN(HelperMessage reply, helper_.Ask(request));
  RETURN_IF_ERROR(reply.status);
  std::vector<SeenObject> learned;
  for (size_t i = 0; i < objects.size(); ++i) {
    ObjectFile& file = reply.files.at(i);
    objects[i]->digest = file.digest;
    objects[i]->sketch = SketchOf(file);
    learned.push_back(*objects[i]);
    copies.emplace(file.digest, std::move(file.path));
  }
  // Whoever has just written it knows more. But a new version with an old ETag
  // has to take the place of the old one's record.
  records_.Record(survey.endpoint, learned,
                  learned.front().object.version_id.empty()
                      ? IfBound::kRefuse
                      : IfBound::kReplace);
  return copies;
}

absl::StatusOr<Output> OutsideObjects::Adopt(
    const Survey& survey, absl::flat_hash_map<Digest, std::string> copies) {
  auto located = std::make_shared<Located>();
  ASSIGN_OR_RETURN(Output output, survey.ToOutput(located->tree));
  located->digest = output.digest;
  located->copies = std::move(copies);
  for (const SeenObject& seen : survey.objects) {
    located->sources.emplace(seen.digest.value_or(Digest()), seen);
  }
  const absl::MutexLock lock(&mutex_);
  if (located_.size() >= kAddressesKept) located_.clear();
  located_[UriOf(output)] = std::move(located);
  return output;
}

absl::Status OutsideObjects::Check(const Output& output) {
  Forget(output);
  return Locate(output).status();
}

absl::StatusOr<std::shared_ptr<const OutsideObjects::Located>>
OutsideObjects::Locate(const Output& output) {
  const auto fitting = [&]() -> std::shared_ptr<const Located> {
    const absl::MutexLock lock(&mutex_);
    const auto found = located_.find(UriOf(output));
    const bool fits =
        found != located_.end() && found->second->digest == output.digest;
    return fits ? found->second : nullptr;
  };
  if (auto located = fitting()) return located;
  ASSIGN_OR_RETURN(const S3Address address, S3Address::Parse(UriOf(output)));
  ASSIGN_OR_RETURN(Survey survey, Look(address));
  if (survey.objects.empty()) return NoLongerThere(output);
  if (SeenObject& first = survey.objects.front();
      !address.is_prefix() && output.outside &&
      output.outside->version == VersionOf(first.object) &&
      output.digest.size_bytes() == first.object.size_bytes) {
    first.digest = output.digest;
  }
  // Another version will do if it is known to have the same bytes.
  if (survey.AllKnown() && Adopt(survey).ok()) {
    if (auto located = fitting()) return located;
  }
  return NoLongerThere(output);
}

absl::Status OutsideObjects::Download(const Output& output,
                                      std::vector<ObjectFile> files) {
  if (files.empty()) return absl::OkStatus();
  const HelperMessage request{Request::kDownload, std::move(files)};
  ASSIGN_OR_RETURN(const HelperMessage reply, helper_.Ask(request));
  if (!absl::IsAborted(reply.status)) RETURN_IF_ERROR(reply.status);
  if (reply.status.ok() &&
      std::ranges::equal(request.files, reply.files, {}, &ObjectFile::digest,
                         &ObjectFile::digest)) {
    return absl::OkStatus();
  }
  Forget(output);
  if (reply.status.ok()) {
    std::vector<SeenObject> corrected;
    for (size_t i = 0; i < reply.files.size(); ++i) {
      const ObjectFile& file = reply.files[i];
      if (file.digest == request.files.at(i).digest) continue;
      corrected.push_back({file.object, file.digest});
    }
    records_.Record(reply.endpoint, corrected, IfBound::kReplace);
  }
  return NoLongerThere(output);
}

absl::StatusOr<std::vector<SeenObject>> OutsideObjects::Upload(
    std::vector<ObjectFile> files) {
  std::vector<SeenObject> written;
  if (files.empty()) return written;
  ASSIGN_OR_RETURN(HelperMessage reply,
                   helper_.Ask({Request::kUpload, std::move(files)}));
  for (ObjectFile& file : reply.files) {
    if (file.object.etag.empty()) continue;
    written.push_back(
        {std::move(file.object), file.digest, true, SketchOf(file)});
  }
  records_.Record(reply.endpoint, written, IfBound::kReplace);
  RETURN_IF_ERROR(reply.status);
  return written;
}

void OutsideObjects::Forget(const Output& output) {
  const absl::MutexLock lock(&mutex_);
  located_.erase(UriOf(output));
}

}  // namespace hasrun
