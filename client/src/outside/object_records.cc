#include "client/src/outside/object_records.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/src/transport/remote_access.h"
#include "client/src/transport/remote_refs.h"
#include "common/limits.h"
#include "hasrun/recipe.h"

namespace hasrun {
namespace {

// A listing gives no version ids, so the id is in the note rather than here.
std::string RecordName(const std::string& endpoint, const S3Object& object) {
  return "s3/" + Recipe()
                     .Add("endpoint", "", endpoint)
                     .Add("object", object.address.bucket, object.address.key)
                     .Add("etag", "", object.etag)
                     .Add("size", "", absl::StrCat(object.size_bytes))
                     .fingerprint()
                     .ToString();
}

std::string NoteOf(const SeenObject& seen) {
  std::string note = absl::StrCat(seen.written ? "written " : "read ",
                                  seen.object.version_id, " ");
  if (note.size() + seen.sketch.size() <= limits::kRefNoteBytes) {
    note += seen.sketch;
  }
  return note;
}

std::pair<absl::string_view, absl::string_view> AtFirstSpace(
    absl::string_view text) {
  return absl::StrSplit(text, absl::MaxSplits(' ', 1));
}

// Returns whether the record is of this version.
bool ApplyRecord(const Digest& digest, absl::string_view note,
                 SeenObject& seen) {
  const auto [how, rest] = AtFirstSpace(note);
  const auto [version_id, sketch] = AtFirstSpace(rest);
  const S3Object& object = seen.object;
  if (digest.size_bytes() != object.size_bytes ||
      (!version_id.empty() && !object.version_id.empty() &&
       version_id != object.version_id)) {
    return false;
  }
  seen.digest = digest;
  seen.sketch = std::string(sketch);
  seen.written = how == "written";
  return true;
}

}  // namespace

void ObjectRecords::Recall(const std::string& endpoint,
                           absl::Span<SeenObject> objects) {
  std::vector<std::string> names;
  for (SeenObject& seen : objects) {
    if (seen.object.size_bytes == 0) seen.digest = Digest();
    names.push_back(RecordName(endpoint, seen.object));
  }
  const auto refs = GetRefs(connection_, RefSpace::kObjects, names);
  std::vector<SeenObject> unshared;
  for (size_t i = 0; i < objects.size(); ++i) {
    if (refs.ok() && (*refs)[i]) {
      const Ref& ref = *(*refs)[i];
      const auto* digest = std::get_if<Digest>(&ref.target);
      if (digest && ApplyRecord(*digest, ref.note, objects[i])) continue;
    }
    const std::string local = store_.Get(names[i]);
    const auto [text, note] = AtFirstSpace(local);
    if (const absl::StatusOr<Digest> digest = Digest::Parse(text);
        digest.ok() && ApplyRecord(*digest, note, objects[i])) {
      unshared.push_back(objects[i]);
    }
  }
  if (refs.ok()) Record(endpoint, unshared, IfBound::kRefuse);
}

void ObjectRecords::Record(const std::string& endpoint,
                           absl::Span<const SeenObject> objects,
                           IfBound if_bound) {
  if (objects.empty()) return;
  std::vector<Ref> refs;
  LocalStore::Rows rows;
  for (const SeenObject& seen : objects) {
    const Digest digest = seen.digest.value_or(Digest());
    refs.push_back({RecordName(endpoint, seen.object), digest, NoteOf(seen)});
    rows.emplace_back(refs.back().name,
                      absl::StrCat(digest.ToString(), " ", refs.back().note));
  }
  store_.Put(std::move(rows));
  if (CheckWritable(connection_).ok()) {
    SetRefs(connection_, RefSpace::kObjects, refs, if_bound).IgnoreError();
  }
}

}  // namespace hasrun
