#ifndef HASRUN_TESTS_SERVER_POSTGRES_SERVER_H_
#define HASRUN_TESTS_SERVER_POSTGRES_SERVER_H_

#include <sys/types.h>

#include <set>
#include <string>

#include "tests/support/testing.h"

namespace hasrun {

// A real PostgreSQL on loopback, for all the tests of one process.
class PostgresServer {
 public:
  static PostgresServer& Get();
  ~PostgresServer() { Crash(); }

  // Of a database that is new the first time `key` is given.
  std::string Url(const std::string& key);
  // Ends it without a checkpoint, and with whatever it hasn't synced.
  void Crash();
  void Start();

 private:
  PostgresServer();

  ScratchDirectory scratch_;
  std::string host_;
  pid_t process_ = 0;
  std::set<std::string> databases_;
};

// Runs statements in a session of their own.
absl::Status RunSql(const std::string& url, const std::string& statements);

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_POSTGRES_SERVER_H_
