#include "client/src/trace/call_reader.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/src/base/paths.h"
#include "client/src/trace/addresses.h"
#include "client/src/trace/interpreter.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Kind = SystemCall::Kind;
using Op = Access::Op;

class CallReader {
 public:
  CallReader(Tracee& tracee, const SystemCall& call,
             const CallArguments& arguments, Resolver& resolver)
      : tracee_(tracee),
        call_(call),
        arguments_(arguments),
        resolver_(resolver),
        flags_(call.flags == SystemCall::kNone ? 0 : arguments[call.flags]) {}

  std::vector<Access> Read() && {
    const bool at_link = (flags_ & AT_SYMLINK_NOFOLLOW) != 0;
    switch (call_.kind) {
      case Kind::kOpen:
        Open(flags_);
        break;
      case Kind::kCreate:
        Open(O_WRONLY | O_CREAT | O_TRUNC);
        break;
      case Kind::kOpenHow:
        Open(tracee_.Read<uint64_t>(flags_).value_or(0));
        break;
      case Kind::kExecute:
        Execute();
        break;
      case Kind::kStat:
        Stat(at_link ? Links::kKeep : Links::kFollow);
        break;
      case Kind::kAccess:
        Stat(at_link ? Links::kKeep : Links::kFollow);
        if (!accesses_.empty() &&
            (arguments_[call_.path.text + 1] & W_OK) != 0) {
          accesses_.back().flags |= Access::kAsksToWrite;
        }
        break;
      case Kind::kLinkStat:
        Stat(Links::kKeep);
        break;
      case Kind::kReadLink:
        Add(Op::kReadLink, call_.path, Links::kKeep);
        break;
      case Kind::kEnter:
        Add(Op::kEnter, call_.path, Links::kFollow);
        break;
      case Kind::kList:
        Add(Op::kList, call_.path, Links::kFollow);
        break;
      case Kind::kTruncate:
        Add(arguments_[1] == 0 ? Op::kEmpty : Op::kChangeInPlace, call_.path,
            Links::kFollow);
        break;
      case Kind::kChange:
        Add(Op::kChangeInPlace, call_.path,
            at_link ? Links::kKeep : Links::kFollow);
        break;
      case Kind::kChangeLink:
        Add(Op::kChangeInPlace, call_.path, Links::kKeep);
        break;
      case Kind::kMakeDirectory:
        Add(Op::kMakeDirectory, call_.path, Links::kKeep);
        break;
      case Kind::kMakeOther:
        Add(Op::kMakeOther, call_.path, Links::kKeep);
        break;
      case Kind::kHardLink:
        HardLink();
        break;
      case Kind::kRemove:
        ListIfDirectory(Add(Op::kRemove, call_.path, Links::kKeep));
        break;
      case Kind::kRename:
        Rename();
        break;
      case Kind::kBind:
        Bind();
        break;
      case Kind::kListen:
        Note(Op::kBind, "");
        break;
      case Kind::kConnect:
        Connect(arguments_[1], arguments_[2]);
        break;
      case Kind::kSendTo:
        Connect(arguments_[4], arguments_[5]);
        break;
      case Kind::kSendMessage:
        SendMessage();
        break;
      case Kind::kDebug:
        Note(Op::kUnseen,
             "the command uses a debugger or a leak checker, which "
             "can't work while it is observed");
        break;
      case Kind::kHide:
        Note(Op::kUnseen, "the command changes its view of the file system");
        break;
    }
    if (tracee_.refused())
      Note(Op::kUnseen, "a process refused to be observed");
    return std::move(accesses_);
  }

 private:
  void Note(Op op, std::string detail) {
    accesses_.push_back({.op = op, .detail = std::move(detail)});
  }

  // Null if the path names nothing that outlasts the command. Valid until the
  // next addition.
  Access* Add(Op op, const SystemCall::Path& where, Links links) {
    const int directory = where.directory == SystemCall::kNone
                              ? AT_FDCWD
                              : static_cast<int>(arguments_[where.directory]);
    std::optional<std::string> text = "";
    if (where.text != SystemCall::kNone && arguments_[where.text] != 0) {
      text = tracee_.ReadString(arguments_[where.text], PATH_MAX);
    }
    if (!text || (text->empty() && directory == AT_FDCWD)) return nullptr;
    return Add(op, directory, *text, links);
  }

  Access* Add(Op op, int directory, const std::string& text, Links links) {
    Access access{op};
    if (!text.starts_with('/')) {
      std::optional<std::string> base = tracee_.PathOf(directory);
      if (!base) return nullptr;
      access.base = *std::move(base);
      access.flags = Access::kRelative;
    }
    access.path = CleanPath(JoinPath(access.base, text));
    // A name that ends this way must be a directory, even behind a link.
    const bool wants_directory = text.ends_with('/') || text.ends_with("/.");
    const bool follows =
        links == Links::kFollow || (wants_directory && !access.changes());
    resolver_.Resolve(tracee_.id(), follows ? Links::kFollow : Links::kKeep,
                      access);
    if (follows && op == Op::kLinkStat) access.op = Op::kStat;
    return &accesses_.emplace_back(std::move(access));
  }

  void Stat(Links links) {
    Add(links == Links::kKeep ? Op::kLinkStat : Op::kStat, call_.path, links);
  }

  void Open(uint64_t flags) {
    const bool creates = (flags & O_CREAT) != 0;
    const bool exclusive = creates && (flags & O_EXCL) != 0;
    const bool follows = (flags & O_NOFOLLOW) == 0 && !exclusive;
    const bool looks_only =
        (flags & O_PATH) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    const bool writes =
        (flags & O_ACCMODE) != O_RDONLY || creates || (flags & O_TRUNC) != 0;
    Access* access = Add(writes && !looks_only ? Op::kWrite : Op::kRead,
                         call_.path, follows ? Links::kFollow : Links::kKeep);
    if (access == nullptr) return;
    if (access->op == Op::kWrite) {
      access->flags |= WriteFlagsOf(flags);
      return;
    }
    // Opening a file as a directory fails, and shows nothing of its content.
    if ((looks_only || (flags & O_DIRECTORY) != 0) &&
        !access->before.is_directory()) {
      access->op = Op::kStat;
    }
    if (!follows) {
      Access link = *access;
      link.op = Op::kReadLink;
      if (link.before.is_symlink()) accesses_.clear();
      accesses_.push_back(std::move(link));
    }
  }

  void Execute() {
    // The kernel allows scripts to stand four deep, and then the loader.
    constexpr int kMostInterpreters = 5;
    const Access* access = Add(Op::kExecute, call_.path, Links::kFollow);
    for (int depth = 0; depth <= kMostInterpreters; ++depth) {
      if (access == nullptr || !access->before.is_executable()) return;
      const std::string program = access->real;
      const std::string name(NameOf(access->path));
      CheckPrivileges(program, access->before);
      if ((name == "env" || name == "printenv") && depth == 0 &&
          tracee_.Read<uint64_t>(arguments_[call_.path.text + 1] +
                                 sizeof(uint64_t)) == 0) {
        Note(Op::kEnvironment, "");
      }
      const std::string interpreter = InterpreterOf(program);
      if (interpreter.empty()) return;
      access = Add(Op::kExecute, AT_FDCWD, interpreter, Links::kFollow);
    }
  }

  void CheckPrivileges(const std::string& program, const Stamp& stamp) {
    struct stat status;
    if ((stamp.mode & (S_ISUID | S_ISGID)) == 0 ||
        stat(program.c_str(), &status) != 0)
      return;
    if (((status.st_mode & S_ISUID) != 0 && status.st_uid != geteuid()) ||
        ((status.st_mode & S_ISGID) != 0 && status.st_gid != getegid())) {
      Note(Op::kUnseen, absl::StrCat(Quote(program),
                                     " is setuid or setgid, and gets "
                                     "no privileges while it is observed"));
    }
  }

  void HardLink() {
    const bool follows = (flags_ & AT_SYMLINK_FOLLOW) != 0;
    if (Access* from = Add(Op::kRead, call_.path,
                           follows ? Links::kFollow : Links::kKeep)) {
      from->flags |= Access::kLinked;
      if (from->before.is_symlink()) from->op = Op::kReadLink;
    }
    Add(Op::kMakeOther, call_.second_path, Links::kKeep);
  }

  void Rename() {
    if ((flags_ & RENAME_EXCHANGE) != 0) {
      return Note(Op::kUnseen, "the command swaps two paths");
    }
    Add(Op::kRenameFrom, call_.path, Links::kKeep);
    Access* to = Add(Op::kRenameTo, call_.second_path, Links::kKeep);
    if (accesses_.size() != 2) return accesses_.clear();
    if ((flags_ & RENAME_NOREPLACE) != 0) to->flags |= Access::kProbes;
    ListIfDirectory(to);
  }

  // Removing or replacing a directory works only if it is empty.
  void ListIfDirectory(const Access* access) {
    if (access == nullptr || !access->before.is_directory()) return;
    Access listing = *access;
    listing.op = Op::kList;
    accesses_.insert(accesses_.begin(), std::move(listing));
  }

  void Bind() {
    const std::string address =
        ReadAddress(tracee_, arguments_[1], arguments_[2]);
    if (address.empty()) return;
    if (address.starts_with("unix:/")) {
      Add(Op::kMakeOther, AT_FDCWD, address.substr(address.find('/')),
          Links::kKeep);
    }
    Note(Op::kBind, address);
  }

  void Connect(uint64_t address, uint64_t size_bytes) {
    std::string text = ReadAddress(tracee_, address, size_bytes);
    if (!text.empty()) Note(Op::kConnect, std::move(text));
  }

  void SendMessage() {
    if (const auto message = tracee_.Read<msghdr>(arguments_[1])) {
      Connect(reinterpret_cast<uint64_t>(message->msg_name),
              message->msg_namelen);
    }
  }

  Tracee& tracee_;
  const SystemCall& call_;
  const CallArguments& arguments_;
  Resolver& resolver_;
  const uint64_t flags_;
  std::vector<Access> accesses_;
};

}  // namespace

std::vector<Access> ReadCall(Tracee& tracee, const SystemCall& call,
                             const CallArguments& arguments,
                             Resolver& resolver) {
  return CallReader(tracee, call, arguments, resolver).Read();
}

}  // namespace hasrun
