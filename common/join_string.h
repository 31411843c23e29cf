// All that a client needs to use a server, as one word.
#ifndef HASRUN_COMMON_JOIN_STRING_H_
#define HASRUN_COMMON_JOIN_STRING_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

// Written hasrun://PIN:SECRET@HOST:PORT, so that whatever keeps URLs with
// passwords out of logs and caches keeps this out too.
struct JoinString {
  // Passes over white space, quotes and any words before the string. An error
  // never repeats `text`.
  static absl::StatusOr<JoinString> Parse(absl::string_view text);
  std::string ToString() const;

  // Whether the server would refuse its writes.
  bool read_only() const;

  // HOST:PORT, or those of a cluster's daemons with commas between them.
  std::string address;
  // Of the server's public key. Without one, an authority must vouch for HOST.
  std::optional<Hash> pin;
  std::string secret;
};

// A secret starts with its role's name, which tells people and clients what it
// is good for. The server goes by its own record.
std::string NewSecret(absl::string_view role_name);

// What listings and the audit log call a token.
std::string TokenId(const Hash& secret_hash);

// InvalidArgument unless `address` is a HOST:PORT that a client can dial, or
// several with commas between them.
absl::Status CheckServerAddress(absl::string_view address);

// The members of such a list, without white space or empty ones. A comma within
// the path of a Unix socket stays there.
std::vector<std::string> SplitAddresses(absl::string_view list);

}  // namespace hasrun

#endif  // HASRUN_COMMON_JOIN_STRING_H_
