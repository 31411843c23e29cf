// Turns the fields of a key or a row into bytes and back. Packed integers and
// times sort as their values do, and nothing packed is a prefix of another
// value of its type.
#ifndef HASRUN_SERVER_INDEX_PACKING_H_
#define HASRUN_SERVER_INDEX_PACKING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>

#include "absl/time/time.h"
#include "common/encoding.h"
#include "common/status.h"

namespace hasrun::packing {

// Specialised with `static auto Of(auto& value)`, which ties a struct's fields.
template <typename T>
struct Fields;

// A row's last field, which takes no room while it is 0.
struct Tail {
  uint64_t value = 0;
};

template <typename T>
concept Record = requires(T value) {
  Fields<T>::Of(value);
};
template <typename T>
concept Byte = sizeof(T) == 1 && !std::is_class_v<T>;
template <typename T>
concept Text = std::is_convertible_v<T, absl::string_view>;
template <typename T>
concept Optional = requires(T value) {
  value.has_value();
};

template <typename T>
void Append(const T& value, std::string& out) {
  if constexpr (Record<T>) {
    std::apply([&](const auto&... field) { (Append(field, out), ...); },
               Fields<T>::Of(value));
  } else if constexpr (Byte<T>) {
    out.push_back(static_cast<char>(value));
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    AppendUint64(value, out);
  } else if constexpr (std::is_same_v<T, Tail>) {
    if (value.value != 0) AppendUint64(value.value, out);
  } else if constexpr (std::is_same_v<T, absl::Time>) {
    AppendUint64(absl::ToUnixMicros(value), out);
  } else if constexpr (std::is_same_v<T, absl::Duration>) {
    AppendUint64(absl::ToInt64Microseconds(value), out);
  } else if constexpr (std::is_same_v<T, Hash>) {
    out.append(value.bytes().data(), Hash::kSizeBytes);
  } else if constexpr (std::is_same_v<T, Digest>) {
    AppendDigest(value, out);
  } else if constexpr (Text<T>) {
    AppendString(value, out);
  } else if constexpr (Optional<T>) {
    Append(value.has_value(), out);
    if (value.has_value()) Append(*value, out);
  } else {
    AppendUint32(static_cast<uint32_t>(value.size()), out);
    for (const auto& element : value) Append(element, out);
  }
}

template <typename From, typename To>
bool Take(const absl::StatusOr<From>& read, To& value) {
  if (read.ok()) value = static_cast<To>(*read);
  return read.ok();
}

template <typename T>
bool Read(Decoder& in, T& value) {
  if constexpr (Record<T>) {
    return std::apply([&](auto&... field) { return (Read(in, field) && ...); },
                      Fields<T>::Of(value));
  } else if constexpr (Byte<T>) {
    return Take(in.ReadByte(), value);
  } else if constexpr (std::is_integral_v<T>) {
    return Take(in.ReadUint64(), value);
  } else if constexpr (std::is_same_v<T, Tail>) {
    return in.done() || Read(in, value.value);
  } else if constexpr (std::is_same_v<T, absl::Time>) {
    int64_t micros = 0;
    const bool ok = Read(in, micros);
    value = absl::FromUnixMicros(micros);
    return ok;
  } else if constexpr (std::is_same_v<T, absl::Duration>) {
    int64_t micros = 0;
    const bool ok = Read(in, micros);
    value = absl::Microseconds(micros);
    return ok;
  } else if constexpr (std::is_same_v<T, Hash>) {
    absl::string_view bytes;
    return Take(in.ReadBytes(Hash::kSizeBytes), bytes) &&
           Take(Hash::FromBytes(bytes), value);
  } else if constexpr (std::is_same_v<T, Digest>) {
    return Take(in.ReadDigest(), value);
  } else if constexpr (Text<T>) {
    return Take(in.ReadString(), value);
  } else if constexpr (Optional<T>) {
    bool present = false;
    return Read(in, present) && (!present || Read(in, value.emplace()));
  } else {
    uint32_t count = 0;
    bool ok = Take(in.ReadUint32(), count);
    while (ok && count-- > 0) ok = Read(in, value.emplace_back());
    return ok;
  }
}

}  // namespace hasrun::packing

namespace hasrun {

template <typename... Values>
std::string Pack(const Values&... values) {
  std::string out;
  out.reserve(96);
  (packing::Append(values, out), ...);
  return out;
}

// Fills `values`, which start empty, from the start of `bytes`. Views point
// into `bytes`.
template <typename... Values>
absl::Status Unpack(absl::string_view bytes, Values&... values) {
  Decoder in(bytes);
  if ((packing::Read(in, values) && ...)) return absl::OkStatus();
  return absl::DataLossError("a row of the index is malformed");
}

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_PACKING_H_
