#ifndef HASRUN_SERVER_INDEX_ROCKS_READER_H_
#define HASRUN_SERVER_INDEX_ROCKS_READER_H_

#include <memory>
#include <utility>

#include "server/index/database.h"
#include "server/index/index.h"
#include "server/index/index_details.h"

namespace hasrun {

// The half of the RocksDB index that takes no lock and never writes.
class RocksReader : public Index, public IndexDetails {
 public:
  explicit RocksReader(std::unique_ptr<Database> database)
      : database_(std::move(database)) {}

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

  absl::StatusOr<EntryLinks> ReadLinks(const EntryId& id) override;
  absl::Status ScanPresentBlobs(
      absl::FunctionRef<bool(PresentBlob)> visit) override;

 protected:
  Database& database() { return *database_; }
  // Visits the rows of those digests that have one.
  absl::Status VisitBlobs(
      absl::Span<const Digest> digests,
      absl::FunctionRef<void(size_t position, const BlobRow&)> visit);

 private:
  std::unique_ptr<Database> database_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_ROCKS_READER_H_
