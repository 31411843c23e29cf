#ifndef HASRUN_TESTS_CLIENT_LIBRARY_FIXTURE_H_
#define HASRUN_TESTS_CLIENT_LIBRARY_FIXTURE_H_

#include <sys/socket.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "client/src/base/process.h"
#include "client/src/config/directories.h"
#include "client/src/transport/private_daemon.h"
#include "common/files.h"
#include "hasrun/client.h"
#include "tests/support/testing.h"

namespace hasrun {

// A user with a home of its own, and so a private daemon of its own.
class LibraryTest : public testing::Test {
 protected:
  LibraryTest() {
    setenv("HOME", (scratch_ / "home").c_str(), 1);
    for (const char* name : {"XDG_CACHE_HOME", "XDG_CONFIG_HOME",
                             "HASRUN_SERVER", "HASRUN_NAMESPACE"}) {
      unsetenv(name);
    }
  }

  ~LibraryTest() override {
    const auto socket = ConnectUnixSocket(PrivateStoreDirectory() + "/socket");
    ucred daemon{};
    socklen_t size = sizeof daemon;
    if (!socket.ok() ||
        getsockopt(socket->get(), SOL_SOCKET, SO_PEERCRED, &daemon, &size) != 0)
      return;
    kill(daemon.pid, SIGKILL);
    // It ends the connection as it dies.
    for (std::string ignored;
         ReadSome(socket->get(), ignored).value_or(false);) {
    }
  }

  Client ClientIn(const std::string& workspace,
                  const std::string& server = "") {
    EXPECT_OK(MakeDirectories(scratch_ / workspace));
    return Client::Create({scratch_ / workspace, server}).value();
  }

  ScratchDirectory scratch_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_CLIENT_LIBRARY_FIXTURE_H_
