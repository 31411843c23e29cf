#include "server/index/postgres/pool.h"

#include <utility>

namespace hasrun::postgres {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(30);
// Changes take their locks in one order, but an operator's statements needn't.
constexpr int kDeadlocksBorne = 5;

}  // namespace

absl::StatusOr<Rows> Pool::Run(Sql sql, const Parameters& parameters,
                               Repeatable repeatable) {
  for (int attempt = 0;; ++attempt) {
    ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, Borrow());
    absl::StatusOr<Rows> rows = connection->Run(sql, parameters);
    const bool broke = absl::IsUnavailable(rows.status());
    Return(broke ? nullptr : std::move(connection));
    if (broke && repeatable == Repeatable::kYes && attempt == 0) continue;
    if (!absl::IsAborted(rows.status())) return rows;
    ++deadlocks_;
    if (attempt >= kDeadlocksBorne) {
      return absl::UnavailableError(rows.status().message());
    }
  }
}

absl::StatusOr<std::unique_ptr<Connection>> Pool::Borrow() {
  {
    const auto has_room = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return borrowed_ < most_connections_ || !reachable_.ok();
    };
    const absl::MutexLock lock(&mutex_);
    if (!mutex_.AwaitWithTimeout(absl::Condition(&has_room), kPatience)) {
      return absl::UnavailableError("all connections to PostgreSQL are busy");
    }
    RETURN_IF_ERROR(reachable_);
    ++borrowed_;
    while (!idle_.empty()) {
      std::unique_ptr<Connection> connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection->IsUsable()) return connection;
    }
  }
  auto opened = Connection::Open(
      url_, [this, outages = outages_.load()] { return outages_ != outages; });
  if (!opened.ok()) Return(nullptr);
  return opened;
}

void Pool::Return(std::unique_ptr<Connection> connection) {
  const absl::MutexLock lock(&mutex_);
  --borrowed_;
  if (connection && reachable_.ok()) idle_.push_back(std::move(connection));
}

void Pool::SetReachable(const absl::Status& status) {
  const absl::MutexLock lock(&mutex_);
  reachable_ = status;
  if (status.ok()) return;
  ++outages_;
  idle_.clear();
}

size_t Pool::connections() const {
  const absl::MutexLock lock(&mutex_);
  return borrowed_ + idle_.size();
}

}  // namespace hasrun::postgres
