#ifndef HASRUN_SERVER_INDEX_POSTGRES_CONNECTION_H_
#define HASRUN_SERVER_INDEX_POSTGRES_CONNECTION_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/index/postgres/values.h"

struct pg_conn;

namespace hasrun::postgres {

// InvalidArgument if `url` is malformed or holds a password. No message repeats
// any of it.
absl::Status CheckUrl(const std::string& url);

// One session with the database, whose commits are durable. For one thread at a
// time. Unavailable means that a statement may or may not have taken effect,
// and Aborted that it lost a deadlock and took none.
class Connection {
 public:
  // Asked now and then while the server is silent. True breaks the connection.
  using GiveUp = std::function<bool()>;

  static absl::StatusOr<std::unique_ptr<Connection>> Open(
      const std::string& url, GiveUp give_up);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Runs one statement, which is prepared at its first use.
  absl::StatusOr<Rows> Run(Sql sql, const Parameters& parameters = {});
  // Runs statements as one transaction, unless they say otherwise.
  absl::Status RunScript(const char* script);

  // Returns the payloads of notifications, once there are any or time is up.
  absl::StatusOr<std::vector<std::string>> AwaitNotifications(
      absl::Duration timeout);

  // False once it has failed, or the server has hung up.
  bool IsUsable();

 private:
  Connection(pg_conn* connection, GiveUp give_up)
      : connection_(connection), give_up_(std::move(give_up)) {}

  absl::Status SetUp();
  bool Poll(int events, absl::Duration timeout);
  absl::Status Exchange(int events);
  absl::StatusOr<Rows> Finish(int sent);
  absl::Status Break(absl::string_view cause = "");

  pg_conn* const connection_;
  const GiveUp give_up_;
  bool broken_ = false;
  // Their names, by the address of their text.
  absl::flat_hash_map<const char*, std::string> prepared_;
};

}  // namespace hasrun::postgres

#endif  // HASRUN_SERVER_INDEX_POSTGRES_CONNECTION_H_
