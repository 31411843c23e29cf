#include "tests/server/postgres_server.h"

#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/time/clock.h"
#include "server/index/postgres/connection.h"

namespace hasrun {

absl::Status RunSql(const std::string& url, const std::string& statements) {
  ASSIGN_OR_RETURN(const auto connection,
                   postgres::Connection::Open(url, [] { return false; }));
  return connection->RunScript(statements.c_str());
}

PostgresServer& PostgresServer::Get() {
  static PostgresServer server;
  return server;
}

PostgresServer::PostgresServer() {
  const pid_t self = getpid();
  host_ = absl::StrCat("127.", 128 + (self >> 16), ".", (self >> 8) % 256, ".",
                       self % 256);
  setenv("PGPASSWORD", Hash::Of(scratch_.path()).ToString().c_str(), 1);
  chmod(scratch_.path().c_str(), 0711);
  Start();
}

void PostgresServer::Start() {
  std::string script = HASRUN_POSTGRES_SCRIPT;
  std::string directory = scratch_ / "postgres";
  char* arguments[] = {script.data(), directory.data(), host_.data(), nullptr};
  ASSERT_EQ(posix_spawn(&process_, script.c_str(), nullptr, nullptr, arguments,
                        environ),
            0);
  while (!RunSql("postgresql://hasrun@" + host_ + "/postgres", "").ok()) {
    if (waitpid(process_, nullptr, WNOHANG) != 0) {
      process_ = 0;
      FAIL() << "PostgreSQL has exited: " << ReadTestFile(directory + "/log");
    }
    absl::SleepFor(absl::Milliseconds(20));
  }
}

void PostgresServer::Crash() {
  if (process_ == 0) return;
  kill(process_, SIGQUIT);
  waitpid(std::exchange(process_, 0), nullptr, 0);
}

std::string PostgresServer::Url(const std::string& key) {
  const std::string server = "postgresql://hasrun@" + host_ + "/";
  const std::string name = "test" + Hash::Of(key).ToString().substr(0, 16);
  if (databases_.insert(name).second) {
    EXPECT_OK(RunSql(server + "postgres", "CREATE DATABASE " + name));
  }
  return server + name;
}

}  // namespace hasrun
