#include <utility>

#include "server/index/rocks_reader.h"

namespace hasrun {

absl::StatusOr<EntryLinks> RocksReader::ReadLinks(const EntryId& id) {
  ASSIGN_OR_RETURN(auto row,
                   database_->GetRow<LinksRow>(Pack(Table::kLinks, id)));
  EntryLinks links{.blobs = std::move(row.blobs), .keys = std::move(row.keys)};
  for (const Digest& tree : row.trees) {
    ASSIGN_OR_RETURN(auto children,
                     database_->GetRow<std::vector<Digest>>(
                         Pack(Table::kChildren, id.namespace_name, tree)));
    links.trees.push_back({tree, std::move(children)});
  }
  for (const Watch& watch : row.watches)
    links.watches[watch.list].push_back(watch.key);
  return links;
}

absl::Status RocksReader::ScanPresentBlobs(
    absl::FunctionRef<bool(PresentBlob)> visit) {
  return database_->Scan(Family::kBlobs, "", "",
                         [&](absl::string_view key,
                             absl::string_view value) -> absl::StatusOr<bool> {
                           Digest digest;
                           BlobRow row;
                           RETURN_IF_ERROR(Unpack(key, digest));
                           RETURN_IF_ERROR(Unpack(value, row));
                           PresentBlob present{row.Describe(digest)};
                           for (const Presence& presence : row.presences) {
                             present.holds[presence.namespace_name] =
                                 presence.held_until;
                           }
                           return visit(std::move(present));
                         });
}

}  // namespace hasrun
