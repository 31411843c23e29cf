// What PREFIX/bin/NAME is in the tarball and the wheel. It starts
// PREFIX/libexec/NAME, whose libraries are in PREFIX/lib/hasrun.
//
// Where the machine's glibc is older than the one that NAME was built on, it
// uses the one in PREFIX/lib/hasrun/glibc. A newer one must be left to do the
// job, since the machine's name services and preloaded libraries need it.
//
// Nothing is put in the environment, which the user's commands inherit.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr int kOwnFailure = 125;
#ifdef __x86_64__
constexpr const char* kMachinesLoader = "/lib64/ld-linux-x86-64.so.2";
#else
constexpr const char* kMachinesLoader = "/lib/ld-linux-aarch64.so.1";
#endif

// Since 2.33, the loader holds the text that its --version prints.
bool MachinesGlibcWillDo() {
  const int file = open(kMachinesLoader, O_RDONLY | O_CLOEXEC);
  const off_t size = lseek(file, 0, SEEK_END);
  const void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) return false;
  constexpr std::string_view kBefore = " release version 2.";
  const auto* found = static_cast<const char*>(
      memmem(bytes, size, kBefore.data(), kBefore.size()));
  if (found == nullptr) return false;
  int minor = 0;
  std::from_chars(found + kBefore.size(),
                  static_cast<const char*>(bytes) + size, minor);
  return minor >= __GLIBC_MINOR__;
}

int Fail(const std::string& path) {
  std::fprintf(stderr,
               "hasrun: %s: %s. Keep bin, lib and libexec together as they "
               "were installed, and link to a program, don't copy it.\n",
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
  const std::string program = bin + "../libexec/" + name;
  if (access(program.c_str(), R_OK) != 0) return Fail(program);
  if (MachinesGlibcWillDo()) {
    execv(program.c_str(), argv);
    return Fail(program);
  }

  // A program can name its loader only by an absolute path, so the loader is
  // run as a program. Each NAME has a copy at bin/.NAME, which gives the
  // process a telling name and makes /proc/self/exe lead to the launchers.
  const std::string loader = bin + "." + name;
  // $ORIGIN, since a path here would be split at any colon in it.
  std::vector<const char*> arguments = {
      loader.c_str(), "--library-path", "$ORIGIN/../lib/hasrun/glibc",
      "--argv0",      name.c_str(),     program.c_str()};
  if (argc > 1) arguments.insert(arguments.end(), argv + 1, argv + argc);
  arguments.push_back(nullptr);
  execv(loader.c_str(), const_cast<char* const*>(arguments.data()));
  return Fail(loader);
}
