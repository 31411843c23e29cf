#include "server/index/postgres/values.h"

#include <libpq-fe.h>

namespace hasrun::postgres {

std::string PrefixEnd(std::string prefix) {
  while (!prefix.empty() && prefix.back() == '\xff') prefix.pop_back();
  // Above every entry id, and every digest that will ever be seen.
  if (prefix.empty()) return std::string(Hash::kSizeBytes + 1, '\xff');
  prefix.back() = static_cast<char>(static_cast<uint8_t>(prefix.back()) + 1);
  return prefix;
}

bool Decode(absl::string_view bytes, EntryId& id) {
  const size_t end = bytes.find('\0');
  id.namespace_name = std::string(bytes.substr(0, end));
  return Unpack(bytes.substr(end + 1), id.space, id.fingerprint).ok();
}

bool Decode(absl::string_view bytes, EntryKey& key) {
  return Unpack(bytes, key.role, key.value).ok();
}

bool Decode(absl::string_view bytes, StoredBlob& blob) {
  blob.store = StoredBlob::Store::kBlobStore;
  return Unpack(bytes, blob.digest, blob.copy_id, blob.packed_bytes).ok();
}

Rows::Rows(pg_result* result) : result_(result, PQclear) {}

int Rows::size() const { return PQntuples(result_.get()); }

std::optional<absl::string_view> Rows::Field(int row, int column) const {
  if (PQgetisnull(result_.get(), row, column) != 0) return std::nullopt;
  return absl::string_view(PQgetvalue(result_.get(), row, column),
                           PQgetlength(result_.get(), row, column));
}

}  // namespace hasrun::postgres
