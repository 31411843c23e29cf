#ifndef HASRUN_SERVER_INDEX_POSTGRES_POOL_H_
#define HASRUN_SERVER_INDEX_POSTGRES_POOL_H_

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/index/postgres/connection.h"

namespace hasrun::postgres {

// Runs statements, each as a transaction, on connections that it opens as they
// are needed. Thread-safe.
class Pool {
 public:
  Pool(std::string url, size_t most_connections)
      : url_(std::move(url)), most_connections_(most_connections) {}

  // For a statement that may safely run twice, as it does if its connection
  // breaks.
  template <typename... Values>
  absl::StatusOr<Rows> Query(Sql sql, const Values&... values) {
    return Run(sql, Bind(values...), Repeatable::kYes);
  }
  // For any other. After Unavailable it may have taken effect, or may yet.
  template <typename... Values>
  absl::StatusOr<Rows> Change(Sql sql, const Values&... values) {
    return Run(sql, Bind(values...), Repeatable::kNo);
  }

  // With an error, ends the statements that are waiting for the server, and
  // fails all further ones at once, until this is called with OK.
  void SetReachable(const absl::Status& status);

  const std::string& url() const { return url_; }
  size_t connections() const;
  uint64_t deadlocks() const { return deadlocks_; }

 private:
  enum class Repeatable { kNo, kYes };

  absl::StatusOr<Rows> Run(Sql sql, const Parameters& parameters,
                           Repeatable repeatable);
  absl::StatusOr<std::unique_ptr<Connection>> Borrow();
  // Null for one that is lost.
  void Return(std::unique_ptr<Connection> connection);

  const std::string url_;
  const size_t most_connections_;
  std::atomic<uint64_t> deadlocks_ = 0;
  std::atomic<uint64_t> outages_ = 0;
  mutable absl::Mutex mutex_;
  absl::Status reachable_ ABSL_GUARDED_BY(mutex_);
  size_t borrowed_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::unique_ptr<Connection>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun::postgres

#endif  // HASRUN_SERVER_INDEX_POSTGRES_POOL_H_
