#ifndef HASRUN_SERVER_INDEX_POSTGRES_READER_H_
#define HASRUN_SERVER_INDEX_POSTGRES_READER_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/limits.h"
#include "server/index/index.h"
#include "server/index/postgres/pool.h"

namespace hasrun::postgres {

// Entries up to this size come with their batch, which bounds its memory. A
// larger one is fetched when its turn comes.
inline constexpr uint64_t kBatchedEntryBytes = 16 * limits::kKiB;
// A lookup, which takes entry ids and that size.
inline constexpr Sql kReadEntries = R"(
    SELECT id, cost, CASE WHEN length(encoded) <= $2::bigint THEN encoded END
    FROM entries WHERE id = ANY ($1::bytea[]))";

// The half of the index that only reads. No connection is kept during a visit.
class Reader : public Index {
 public:
  Reader(std::string url, size_t most_connections)
      : pool_(std::move(url), most_connections) {}

  absl::Status ReadEntries(
      Namespaces namespaces, KeySpace space,
      absl::Span<const Fingerprint> fingerprints,
      absl::FunctionRef<bool(const EntryView*)> visit) override;
  absl::Status ListEntries(
      const EntryQuery& query,
      absl::FunctionRef<bool(absl::string_view, const Fingerprint&,
                             const EntryView&)>
          visit) override;
  absl::StatusOr<std::vector<EntryKey>> ReadKeys(const EntryId& id) override;
  absl::StatusOr<std::vector<Digest>> FindWatchLists(
      const std::string& namespace_name, const Hash& key,
      size_t limit) override;
  absl::StatusOr<std::vector<std::optional<EntryStats>>> ReadStats(
      absl::Span<const EntryId> ids) override;
  absl::Status ScanStats(
      const std::string& namespace_name, const std::optional<EntryId>& after,
      absl::FunctionRef<bool(const EntryId&, const EntryStats&)> visit)
      override;
  absl::StatusOr<std::vector<std::optional<Ref>>> ReadRefs(
      const std::string& namespace_name,
      absl::Span<const std::string> names) override;
  absl::Status ListRefs(const std::string& namespace_name,
                        absl::string_view first_name,
                        absl::FunctionRef<bool(const Ref&)> visit) override;
  absl::StatusOr<std::vector<std::optional<StoredBlob>>> FindBlobs(
      Namespaces namespaces, absl::Span<const Digest> digests) override;
  absl::StatusOr<std::vector<std::string>> ReadSmallBlobs(
      absl::Span<const StoredBlob> blobs) override;
  absl::Status ScanBlobs(
      absl::FunctionRef<bool(const StoredBlob&)> visit) override;
  absl::StatusOr<StoreUsage> ReadUsage() override;
  absl::StatusOr<NamespaceUsage> ReadUsage(
      const std::string& namespace_name) override;
  absl::StatusOr<std::map<std::string, NamespaceUsage>> ListUsage() override;
  absl::StatusOr<std::map<std::string, std::string>> ReadSettings(
      SettingsTable table) override;

 protected:
  Pool& pool() { return pool_; }

 private:
  Pool pool_;
};

}  // namespace hasrun::postgres

#endif  // HASRUN_SERVER_INDEX_POSTGRES_READER_H_
