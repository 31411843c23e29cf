#include <random>
#include <utility>

#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"
#include "common/tree.h"
#include "server/admin/admin.h"
#include "server/admin/batches.h"
#include "server/cache/action_rules.h"
#include "server/cache/entry_rules.h"

namespace hasrun::admin {
namespace {

// One call of Check. The store changes meanwhile, so whatever looks wrong is
// looked up again before it counts.
class Checker {
 public:
  Checker(const AdminCall& call, const v1::CheckRequest& request)
      : call_(call),
        request_(request),
        cache_(call.cache),
        index_(cache_.storage.index) {}

  absl::StatusOr<v1::CheckResponse> Run() && {
    RETURN_IF_ERROR(InBatches<StoredBlob>(
        [&](auto offer) { return index_.ScanBlobs(offer); },
        [&](const std::vector<StoredBlob>& blobs) {
          return CheckBlobs(blobs);
        }));
    RETURN_IF_ERROR(Select(cache_, {}, std::nullopt, call_.cancelled,
                           [&](const EntryId& id, const EntryStats& stats)
                               -> absl::StatusOr<bool> {
                             RETURN_IF_ERROR(CheckStoredEntry(id, stats));
                             return true;
                           }));
    return std::move(response_);
  }

 private:
  void Report(absl::string_view description) {
    response_.set_problems(response_.problems() + 1);
    if (response_.descriptions_size() < kListedItems) {
      response_.add_descriptions(Printable(description));
    }
  }

  void CountWithdrawn(uint64_t entries) {
    response_.set_withdrawn_entries(response_.withdrawn_entries() + entries);
  }

  // Several at a time, where each takes a round trip to a bucket.
  absl::Status CheckBlobs(const std::vector<StoredBlob>& blobs) {
    std::vector<bool> read;
    for (const StoredBlob& blob : blobs) {
      read.push_back(
          std::bernoulli_distribution(request_.read_fraction())(random_));
      if (read.back())
        response_.set_read_bytes(response_.read_bytes() +
                                 blob.digest.size_bytes());
    }
    response_.set_blobs(response_.blobs() + blobs.size());
    std::vector<absl::Status> found(blobs.size());
    RETURN_IF_ERROR(
        ParallelFor(blobs.size(), cache_.copies.at_once(), [&](size_t i) {
          if (call_.cancelled()) return absl::CancelledError();
          found[i] = read[i] ? cache_.blobs.ReadThrough(blobs[i])
                             : cache_.blobs.OpenCopy(blobs[i]).status();
          return absl::IsDataLoss(found[i]) ? absl::OkStatus() : found[i];
        }));
    for (size_t i = 0; i < blobs.size(); ++i) {
      if (!found[i].ok()) RETURN_IF_ERROR(ReportDamage(blobs[i], found[i]));
    }
    return absl::OkStatus();
  }

  absl::Status ReportDamage(const StoredBlob& blob,
                            const absl::Status& status) {
    ASSIGN_OR_RETURN(const auto current, index_.FindBlobs({}, {blob.digest}));
    if (current[0] != blob) return absl::OkStatus();
    Report(Annotate(status, "the blob ", blob.digest.ToString(), " is damaged")
               .message());
    if (!request_.repair()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const uint64_t withdrawn,
                     cache_.copies.Withdraw(blob, status.message()));
    CountWithdrawn(withdrawn);
    return absl::OkStatus();
  }

  // The rest return DataLoss for what they find wrong.
  absl::StatusOr<std::vector<StoredBlob>> Require(
      const EntryId& id, absl::Span<const Digest> digests) {
    ASSIGN_OR_RETURN(const auto found,
                     index_.FindBlobs({id.namespace_name}, digests));
    std::vector<StoredBlob> blobs;
    for (size_t i = 0; i < digests.size(); ++i) {
      const std::optional<StoredBlob>& blob = found[i];
      if (!blob)
        return absl::DataLossError("it lacks " + digests[i].ToString());
      blobs.push_back(*blob);
    }
    return blobs;
  }

  absl::StatusOr<Tree> ReadTree(const StoredBlob& blob) {
    ASSIGN_OR_RETURN(const auto reader, cache_.blobs.OpenCopy(blob));
    std::string bytes(blob.digest.size_bytes(), '\0');
    RETURN_IF_ERROR(reader->Read(0, absl::MakeSpan(bytes)));
    if (Digest::Of(bytes) != blob.digest) {
      if (request_.repair()) {
        ASSIGN_OR_RETURN(const uint64_t withdrawn,
                         cache_.copies.Withdraw(blob, "a tree was altered"));
        CountWithdrawn(withdrawn);
        Report(
            absl::StrCat("the tree ", blob.digest.ToString(), " is damaged"));
      }
      return absl::DataLossError("its tree " + blob.digest.ToString() +
                                 " is damaged");
    }
    return Tree::Decode(bytes);
  }

  absl::Status RequireWholeAction(const EntryId& id) {
    absl::StatusOr<reapi::ActionResult> result =
        absl::DataLossError("its row is gone");
    RETURN_IF_ERROR(
        index_.ReadEntries({id.namespace_name}, id.space, {id.fingerprint},
                           [&](const EntryView* view) {
                             if (view)
                               result = ParseStoredAction(view->encoded);
                             return true;
                           }));
    RETURN_IF_ERROR(result.status());
    const auto needs = FindNeeds(
        cache_.blobs, {id.namespace_name, {id.namespace_name}}, *result);
    if (absl::IsInvalidArgument(needs.status()))
      return absl::DataLossError(needs.status().message());
    RETURN_IF_ERROR(needs.status());
    RETURN_IF_ERROR(Require(id, needs->unread).status());
    for (const TreeChildren& tree : needs->trees) {
      RETURN_IF_ERROR(Require(id, tree.children).status());
    }
    return Require(id, needs->blobs).status();
  }

  absl::Status RequireWhole(const EntryId& id) {
    if (id.space == KeySpace::kAction) return RequireWholeAction(id);
    ASSIGN_OR_RETURN(const auto entry, ReadEntry(index_, id));
    if (!entry) return absl::DataLossError("its row is gone");
    const absl::StatusOr<EntryParts> parts = CheckEntry(*entry);
    if (!parts.ok()) return absl::DataLossError(parts.status().message());
    RETURN_IF_ERROR(Require(id, parts->blobs).status());
    ASSIGN_OR_RETURN(const auto trees, Require(id, parts->trees));
    for (const StoredBlob& blob : trees) {
      ASSIGN_OR_RETURN(const Tree tree, ReadTree(blob));
      RETURN_IF_ERROR(Require(id, tree.Children()).status());
    }
    return absl::OkStatus();
  }

  absl::Status CheckStoredEntry(const EntryId& id, const EntryStats& stats) {
    response_.set_entries(response_.entries() + 1);
    absl::Status status = RequireWhole(id);
    // The second time, a copy that a new upload replaced is found in its place.
    if (absl::IsDataLoss(status)) status = RequireWhole(id);
    if (!absl::IsDataLoss(status)) return status;
    ASSIGN_OR_RETURN(const auto found, index_.ReadStats({id}));
    const std::optional<EntryStats>& current = found[0];
    if (!current || current->created != stats.created) return absl::OkStatus();
    Report(Annotate(status, "the entry ", id.fingerprint.ToString(), " in ",
                    Quote(id.namespace_name), " can't be restored")
               .message());
    if (!request_.repair()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Removal removal,
                     index_.RemoveEntries({{id}}, Index::Removing::kAny,
                                          cache_.storage.Now()));
    cache_.copies.Finish(removal);
    cache_.storage.counters.withdrawn_entries += removal.entries.size();
    CountWithdrawn(removal.entries.size());
    return absl::OkStatus();
  }

  const AdminCall& call_;
  const v1::CheckRequest& request_;
  Cache& cache_;
  Index& index_;
  std::mt19937_64 random_{std::random_device()()};
  v1::CheckResponse response_;
};

}  // namespace

absl::StatusOr<v1::CheckResponse> Check(const AdminCall& call,
                                        const v1::CheckRequest& request) {
  if (request.read_fraction() >= 0 && request.read_fraction() <= 1) {
    return Checker(call, request).Run();
  }
  return InvalidArgument("the share of blobs to read is from 0 to 1, not ",
                         request.read_fraction());
}

}  // namespace hasrun::admin
