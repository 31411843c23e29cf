#include "client/src/command/standard_input.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "client/src/base/chunk_hasher.h"
#include "client/src/base/process.h"
#include "client/src/staging/spool.h"
#include "client/src/step/declared_inputs.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr char kOwnInput[] = "/proc/self/fd/0";

bool CountsAsEmpty() {
  struct stat input;
  struct stat null;
  return isatty(STDIN_FILENO) != 0 ||
         (fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
          S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev);
}

absl::StatusOr<Digest> CopyInput(Session& session, int to) {
  const auto write = [to](absl::string_view bytes) {
    return WriteAll(to, bytes);
  };
  ChunkHasher hasher(write);
  std::string chunk;
  while (true) {
    RETURN_IF_ERROR(session.activity.CheckCancelled());
    ASSIGN_OR_RETURN(const bool more, ReadSome(STDIN_FILENO, chunk));
    if (!more) return hasher.Finish();
    session.activity.bytes_hashed += chunk.size();
    RETURN_IF_ERROR(hasher.Add(chunk));
  }
}

}  // namespace

absl::StatusOr<CommandInput> CommandInput::Declared(Session& session) {
  CommandInput input;
  LocalFile file{kOwnInput, StampOf(STDIN_FILENO).value_or(Stamp())};
  // A whole file needs no copy, and its digest may be remembered.
  if (file.stamp.is_file() && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0) {
    session.digests.Identify({&file, 1});
    absl::StatusOr<Descriptor> reopened = Open(kOwnInput, O_RDONLY);
    if (file.status.ok() && reopened.ok()) {
      lseek(STDIN_FILENO, 0, SEEK_END);
      input.descriptor_ = *std::move(reopened);
      input.digest_ = file.digest;
      input.file_ = std::move(file);
      return input;
    }
  }
  ASSIGN_OR_RETURN(input.descriptor_,
                   MakeNamelessFile(session.local_directory));
  const absl::StatusOr<Digest> digest = CopyInput(session, input.fd());
  RETURN_IF_ERROR(Annotate(digest.status(), "keeping standard input"));
  lseek(input.fd(), 0, SEEK_SET);
  input.digest_ = *digest;
  return input;
}

absl::StatusOr<CommandInput> CommandInput::Undeclared() {
  CommandInput input;
  if (CountsAsEmpty()) {
    input.kind_ = StandardInput::kEmpty;
    ASSIGN_OR_RETURN(input.descriptor_, Open("/dev/null", O_RDONLY));
    return input;
  }
  ASSIGN_OR_RETURN(Pipe bait, MakePipe());
  RETURN_IF_ERROR(WriteAll(bait.write.get(), "\n"));
  input.descriptor_ = std::move(bait.read);
  input.is_bait_ = true;
  return input;
}

absl::Status CommandInput::CheckNotRead() const {
  int waiting_bytes = 0;
  if (!is_bait_ ||
      (ioctl(fd(), FIONREAD, &waiting_bytes) == 0 && waiting_bytes == 1)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "the command read standard input, which it wasn't given; add --stdin to "
      "make that an input, or </dev/null to give it none");
}

bool CommandInput::Changed(Session& session) const {
  return file_ && HasChanged(session, *file_, StampOf(fd()).value_or(Stamp()));
}

}  // namespace hasrun
