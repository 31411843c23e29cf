#ifndef HASRUN_SERVER_AUTH_TOKENS_H_
#define HASRUN_SERVER_AUTH_TOKENS_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "hasrun/v1/access.pb.h"
#include "server/index/index.h"
#include "server/index/peers.h"

namespace hasrun {

// A token as calls in flight hold it. Thread-safe.
class Token {
 public:
  explicit Token(v1::Token record) : record_(std::move(record)) {}

  const v1::Token& record() const { return record_; }
  bool has_all_namespaces() const { return record_.namespaces().empty(); }
  bool Covers(absl::string_view namespace_name) const;
  // Whether all of `other`'s namespaces are among this one's.
  bool Covers(const v1::Token& other) const;

  // Unauthenticated once it is revoked or has expired.
  absl::Status Check(absl::Time now) const;
  bool revoked() const { return revoked_; }

 private:
  friend class Tokens;

  const v1::Token record_;
  std::atomic<bool> revoked_ = false;
};

// The tokens that were issued, by the hashes of their secrets. A secret is 160
// random bits, so a slow hash would add nothing. Thread-safe; Find and List
// never wait on disk. After OK, a change holds on every daemon.
class Tokens {
 public:
  using Filter = absl::FunctionRef<bool(const v1::Token&)>;

  Tokens(Index& index, std::function<absl::Time()> clock)
      : index_(index), clock_(std::move(clock)) {}

  // In a cluster, it then follows what other daemons change.
  absl::Status Load();
  absl::Time Now() const { return clock_(); }

  // As Token::Check, and Unavailable if a revocation may have been missed.
  absl::Status Check(const Token& token) const;

  // Unauthenticated if there is none. Check the result before trusting it.
  absl::StatusOr<std::shared_ptr<const Token>> Find(
      absl::string_view secret) const;

  // Fills in the id and the time of creation. Repeating it is harmless.
  absl::StatusOr<v1::Token> Add(const Hash& secret_hash, v1::Token record);

  // By id, starting after `after_id`.
  std::vector<v1::Token> List(absl::string_view after_id, size_t limit,
                              Filter matches) const;

  // Returns how many matched. They stop working even if this fails, but then
  // only on this daemon, and until it restarts.
  absl::StatusOr<size_t> Revoke(Filter matches);

 private:
  absl::Status Reload();
  absl::Status CheckInTouch() const;
  // Runs `change` alone, on tokens that are up to date.
  absl::Status Change(absl::FunctionRef<absl::Status()> change);
  absl::Status AddNow(const Hash& secret_hash, v1::Token& record);
  absl::StatusOr<size_t> RevokeNow(Filter matches);

  Index& index_;
  const std::function<absl::Time()> clock_;
  absl::Mutex changing_;
  // So that an older reading never replaces a newer one.
  absl::Mutex loading_;
  mutable absl::Mutex mutex_ ABSL_ACQUIRED_AFTER(changing_);
  std::map<Hash, std::shared_ptr<Token>> tokens_ ABSL_GUARDED_BY(mutex_);
  Peers::Subscription subscription_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_AUTH_TOKENS_H_
