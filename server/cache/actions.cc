#include "server/cache/actions.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "common/status.h"
#include "hasrun/v1/action.pb.h"
#include "server/cache/action_rules.h"

namespace hasrun {
namespace {

// A call and its answer both have to fit in a message.
constexpr size_t kResultBytes = limits::kMessageBytes - 64 * limits::kKiB;
// Of a field's tag and length, and of the length around it.
constexpr size_t kInlineFramingBytes = 16;

// Takes the bytes out of a result, and leaves their digests.
class Outliner {
 public:
  absl::Status Run(reapi::ActionResult& result) {
    if (!result.stdout_raw().empty()) {
      RETURN_IF_ERROR(
          Take(*result.mutable_stdout_raw(), *result.mutable_stdout_digest()));
    }
    if (!result.stderr_raw().empty()) {
      RETURN_IF_ERROR(
          Take(*result.mutable_stderr_raw(), *result.mutable_stderr_digest()));
    }
    for (reapi::OutputFile& file : *result.mutable_output_files()) {
      if (file.contents().empty()) continue;
      RETURN_IF_ERROR(Take(*file.mutable_contents(), *file.mutable_digest()));
    }
    return absl::OkStatus();
  }

  absl::Span<const ClaimedBlob> blobs() const { return blobs_; }

 private:
  absl::Status Take(std::string& bytes, reapi::Digest& named) {
    const Digest digest = Digest::Of(bytes);
    if (!named.hash().empty()) {
      ASSIGN_OR_RETURN(const Digest claimed, FromProto(named));
      RETURN_IF_ERROR(CheckDigest(claimed, digest));
    }
    ToProto(digest, &named);
    blobs_.push_back({digest, taken_.emplace_back(std::exchange(bytes, {}))});
    return absl::OkStatus();
  }

  std::deque<std::string> taken_;
  std::vector<ClaimedBlob> blobs_;
};

// Puts in the bytes that were asked for, as far as they fit. False if one of
// them turns out to be lost.
absl::StatusOr<bool> Inline(Blobs& blobs, const Scope& scope,
                            const reapi::GetActionResultRequest& request,
                            reapi::ActionResult& result, uint64_t& sent_bytes) {
  size_t room_bytes = limits::kBatchBytes -
                      std::min(limits::kBatchBytes, result.ByteSizeLong());
  std::vector<Digest> digests;
  std::vector<std::string*> places;
  const auto want = [&](const reapi::Digest& message, std::string* place) {
    const Digest digest = FromProto(message).value_or(Digest());
    const uint64_t size_bytes = digest.size_bytes() + kInlineFramingBytes;
    if (digest.empty() || size_bytes > room_bytes) return;
    room_bytes -= size_bytes;
    digests.push_back(digest);
    places.push_back(place);
  };
  if (request.inline_stdout() && result.has_stdout_digest()) {
    want(result.stdout_digest(), result.mutable_stdout_raw());
  }
  if (request.inline_stderr() && result.has_stderr_digest()) {
    want(result.stderr_digest(), result.mutable_stderr_raw());
  }
  const absl::flat_hash_set<absl::string_view> paths(
      request.inline_output_files().begin(),
      request.inline_output_files().end());
  for (reapi::OutputFile& file : *result.mutable_output_files()) {
    if (paths.contains(file.path())) {
      want(file.digest(), file.mutable_contents());
    }
  }
  ASSIGN_OR_RETURN(auto contents, blobs.ReadAllVerified(scope, digests));
  for (size_t i = 0; i < contents.size(); ++i) {
    std::optional<std::string>& bytes = contents[i];
    if (!bytes) return false;
    sent_bytes += bytes->size();
    *places[i] = *std::move(bytes);
  }
  return true;
}

absl::Duration Between(const reapi::Timestamp& start,
                       const reapi::Timestamp& end) {
  const auto time = [](const reapi::Timestamp& stamp) {
    return absl::Seconds(stamp.seconds()) + absl::Nanoseconds(stamp.nanos());
  };
  // Anything else comes of a clock that was unset or wrong.
  const absl::Duration took = time(end) - time(start);
  return took > absl::ZeroDuration() && took < absl::Hours(24 * 365)
             ? took
             : absl::ZeroDuration();
}

absl::Duration CostOf(const reapi::ExecutedActionMetadata& run) {
  return std::max(
      Between(run.worker_start_timestamp(), run.worker_completed_timestamp()),
      Between(run.execution_start_timestamp(),
              run.execution_completed_timestamp()));
}

v1::ActionEntry Describe(const std::string& user,
                         const reapi::ActionResult& result, absl::Time now) {
  constexpr size_t kTextBytes = 100;
  v1::ActionEntry entry;
  entry.set_result(result.SerializeAsString());
  v1::Provenance& provenance = *entry.mutable_provenance();
  provenance.set_user(user);
  provenance.set_label("action");
  provenance.set_created_unix_micros(absl::ToUnixMicros(now));
  provenance.set_duration_micros(
      absl::ToInt64Microseconds(CostOf(result.execution_metadata())));
  provenance.set_host(
      result.execution_metadata().worker().substr(0, kTextBytes));
  return entry;
}

}  // namespace

absl::StatusOr<std::optional<std::string>> Actions::Get(
    const Scope& scope, const reapi::GetActionResultRequest& request) {
  ASSIGN_OR_RETURN(const Digest action, FromProto(request.action_digest()));
  v1::ActionEntry entry;
  bool found = false;
  bool sound = true;
  RETURN_IF_ERROR(finder_.Lookup(
      scope, {&action.hash(), 1}, {.space = KeySpace::kAction},
      [&](absl::string_view encoded, absl::Span<const BlobContent>) {
        found = !encoded.empty();
        sound = entry.ParseFromArray(encoded.data(),
                                     static_cast<int>(encoded.size()));
      }));
  if (!found || !sound) return std::nullopt;
  if (!request.inline_stdout() && !request.inline_stderr() &&
      request.inline_output_files().empty()) {
    return std::move(*entry.mutable_result());
  }
  reapi::ActionResult result;
  if (!result.ParseFromString(entry.result())) return std::nullopt;
  uint64_t sent_bytes = 0;
  ASSIGN_OR_RETURN(const bool whole,
                   Inline(blobs_, scope, request, result, sent_bytes));
  if (!whole) return std::nullopt;
  storage_.counters.bytes_sent += sent_bytes;
  return result.SerializeAsString();
}

// These clients can't report damage. One that downloads altered bytes runs the
// action again, and so ends up here.
absl::Status Actions::RecheckIfRerun(const Scope& scope,
                                     const NewEntry& entry) {
  std::vector<EntryId> ids;
  for (const std::string& name : scope.readable) {
    ids.push_back({name, entry.fingerprint, entry.space});
  }
  ASSIGN_OR_RETURN(const auto earlier, storage_.index.ReadStats(ids));
  if (std::ranges::none_of(earlier, &std::optional<EntryStats>::has_value)) {
    return absl::OkStatus();
  }
  return blobs_.Recheck(scope, AllBlobs(entry)).status();
}

absl::Status Actions::Update(const Scope& scope, const std::string& user,
                             const Digest& action,
                             reapi::ActionResult& result) {
  Outliner outliner;
  RETURN_IF_ERROR(outliner.Run(result));
  // Buck2 takes a result without this field for a broken one.
  result.mutable_execution_metadata();
  if (result.ByteSizeLong() > kResultBytes) {
    return InvalidArgument("the result is past the limit of ", kResultBytes,
                           " bytes");
  }
  ASSIGN_OR_RETURN(ActionNeeds needs, FindNeeds(blobs_, scope, result));
  std::vector<Digest> missing = std::move(needs.unread);
  if (missing.empty()) {
    // The entry's sync covers these.
    RETURN_IF_ERROR(
        blobs_.Write(scope, outliner.blobs(), Durability::kDeferred));
    const absl::Time now = storage_.Now();
    const v1::ActionEntry stored = Describe(user, result, now);
    NewEntry entry{
        .fingerprint = action.hash(),
        .space = KeySpace::kAction,
        .encoded = stored.SerializeAsString(),
        .created = now,
        .cost = absl::Microseconds(stored.provenance().duration_micros()),
        .blobs = std::move(needs.blobs),
        .trees = std::move(needs.trees),
        .replaces = {action.hash()}};
    RETURN_IF_ERROR(RecheckIfRerun(scope, entry));
    ASSIGN_OR_RETURN(AddEntryResult added, publisher_.Add(scope, entry));
    missing = std::move(added.missing);
  }
  if (!missing.empty()) {
    return FailedPrecondition("the result names ", missing[0].ToString(),
                              ", which hasn't been uploaded");
  }
  ++storage_.counters.stored;
  return absl::OkStatus();
}

}  // namespace hasrun
