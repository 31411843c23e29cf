// Values on their way to and from PostgreSQL, in its binary format. Integers,
// times and durations are bigint; all else but bool is bytea.
#ifndef HASRUN_SERVER_INDEX_POSTGRES_VALUES_H_
#define HASRUN_SERVER_INDEX_POSTGRES_VALUES_H_

#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <vector>

#include "server/index/packing.h"
#include "server/index/records.h"

struct pg_result;

namespace hasrun::postgres {

// A statement. Only a literal can be one, so users' text can only be a
// parameter.
struct Sql {
  // NOLINTNEXTLINE(google-explicit-constructor)
  consteval Sql(const char* literal) : text(literal) {}
  const char* text;
};

// The start of every key that belongs to a namespace.
inline std::string KeyPrefix(absl::string_view namespace_name) {
  return std::string(namespace_name) + '\0';
}
inline std::string KeyPrefix(absl::string_view namespace_name, KeySpace space) {
  return KeyPrefix(namespace_name) + static_cast<char>(space);
}
// The first key after all that start with `prefix`.
std::string PrefixEnd(std::string prefix);

template <typename T>
concept Scalar = !std::ranges::range<T> || packing::Text<T>;

template <typename T>
constexpr uint32_t TypeId() {
  if constexpr (std::is_same_v<T, bool>) return 16;
  const bool bigint = std::is_integral_v<T> || std::is_same_v<T, absl::Time> ||
                      std::is_same_v<T, absl::Duration>;
  return bigint ? 20 : 17;
}

// Returns false, and appends nothing, for null.
template <typename T>
bool Encode(const T& value, std::string& out) {
  if constexpr (packing::Optional<T>) {
    return value.has_value() && Encode(*value, out);
  } else if constexpr (packing::Text<T>) {
    absl::StrAppend(&out, value);
  } else if constexpr (std::is_same_v<T, EntryId>) {
    absl::StrAppend(&out, KeyPrefix(value.namespace_name, value.space),
                    value.fingerprint.bytes());
  } else if constexpr (std::is_same_v<T, EntryKey>) {
    out += Pack(value.role, value.value);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    AppendUint64(value, out);
  } else if constexpr (Scalar<T>) {
    packing::Append(value, out);
  } else {
    // Dimensions, flags, the type, the length and the first index.
    for (const size_t field :
         {size_t{1}, size_t{0}, size_t{TypeId<std::ranges::range_value_t<T>>()},
          value.size(), size_t{1}}) {
      AppendUint32(static_cast<uint32_t>(field), out);
    }
    std::string element;
    for (const std::ranges::range_value_t<T>& one : value) {
      element.clear();
      const bool present = Encode(one, element);
      AppendUint32(present ? element.size() : UINT32_MAX, out);
      out += element;
    }
  }
  return true;
}

bool Decode(absl::string_view bytes, EntryId& id);
bool Decode(absl::string_view bytes, EntryKey& key);
// An orphan, as the functions in 3_blobs.sql return it.
bool Decode(absl::string_view bytes, StoredBlob& blob);

template <typename T>
bool Decode(absl::string_view bytes, T& value) {
  Decoder in(bytes);
  if constexpr (packing::Optional<T>) {
    return Decode(bytes, value.emplace());
  } else if constexpr (packing::Text<T>) {
    value = T(bytes);
    return true;
  } else if constexpr (Scalar<T>) {
    return packing::Read(in, value);
  } else {
    constexpr size_t kHeaderBytes = 20;
    // An empty array has a shorter header.
    if (!in.ReadBytes(kHeaderBytes).ok()) return true;
    while (!in.done()) {
      const absl::StatusOr<absl::string_view> element = in.ReadString();
      if (!element.ok() || !Decode(*element, value.emplace_back())) {
        return false;
      }
    }
    return true;
  }
}

using Parameters = std::vector<std::optional<std::string>>;

template <typename... Values>
Parameters Bind(const Values&... values) {
  Parameters parameters;
  [[maybe_unused]] const auto add = [&](const auto& value) {
    if (!Encode(value, parameters.emplace_back().emplace())) {
      parameters.back().reset();
    }
  };
  (add(values), ...);
  return parameters;
}

// One field of each item, as an array parameter.
template <typename Items, typename Field>
auto Column(const Items& items, Field field) {
  std::vector<std::decay_t<decltype(std::invoke(field, *items.begin()))>> all;
  all.reserve(items.size());
  for (const auto& item : items) all.push_back(std::invoke(field, item));
  return all;
}

// What a statement returned.
class Rows {
 public:
  Rows() = default;
  // Takes it over.
  explicit Rows(pg_result* result);

  int size() const;

  // Fills `values` from a row's first columns. Null leaves a value as it is.
  // Views last as long as this does.
  template <typename... Values>
  absl::Status Read(int row, Values&... values) const {
    int column = 0;
    const auto read = [&](auto& value) {
      const std::optional<absl::string_view> bytes = Field(row, column++);
      return !bytes || Decode(*bytes, value);
    };
    if (row < size() && (read(values) && ...)) return absl::OkStatus();
    return absl::InternalError("PostgreSQL returned a malformed row");
  }

 private:
  std::optional<absl::string_view> Field(int row, int column) const;

  std::shared_ptr<pg_result> result_;
};

}  // namespace hasrun::postgres

#endif  // HASRUN_SERVER_INDEX_POSTGRES_VALUES_H_
