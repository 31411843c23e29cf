// What PREFIX/bin/NAME is in the tarball and the wheel. It starts
// PREFIX/lib/hasrun/NAME on the libraries beside that, glibc among them.
//
// A program can name its loader only by an absolute path, so this runs the
// loader as a program. Each NAME has a copy at PREFIX/bin/.NAME. That gives the
// process a telling name, and makes /proc/self/exe lead to the other programs.
// Nothing is put in the environment, which the user's commands inherit.

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

namespace {

constexpr int kOwnFailure = 125;

int Fail(const std::string& path) {
  std::fprintf(stderr,
               "hasrun: %s: %s. Keep the bin and lib directories together as "
               "they were installed, and link to a program, don't copy it.\n",
               path.c_str(), std::strerror(errno));
  return kOwnFailure;
}

}  // namespace

int main(int argc, char** argv) {
  std::string self(PATH_MAX, '\0');
  const ssize_t length = readlink("/proc/self/exe", self.data(), self.size());
  if (length < 0) {
    std::perror("hasrun: needs /proc to be mounted");
    return kOwnFailure;
  }
  self.resize(length);
  const size_t name_at = self.rfind('/') + 1;
  const std::string bin = self.substr(0, name_at);
  const std::string name = self.substr(name_at);
  const std::string loader = bin + "." + name;
  const std::string program = bin + "../lib/hasrun/" + name;
  if (access(program.c_str(), R_OK) != 0) return Fail(program);

  // $ORIGIN, since a path here would be split at any colon in it.
  std::vector<const char*> arguments = {loader.c_str(), "--library-path",
                                        "$ORIGIN",      "--argv0",
                                        name.c_str(),   program.c_str()};
  if (argc > 1) arguments.insert(arguments.end(), argv + 1, argv + argc);
  arguments.push_back(nullptr);
  execv(loader.c_str(), const_cast<char* const*>(arguments.data()));
  return Fail(loader);
}
