#include "client/src/trace/system_calls.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <iterator>
#include <vector>

#include "common/status.h"

namespace hasrun {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#else
#error "Observing needs this architecture's audit number."
#endif

using Kind = SystemCall::Kind;
constexpr int kNone = SystemCall::kNone;
constexpr SystemCall::Path kPlain = {kNone, 0};
constexpr SystemCall::Path kAt = {0, 1};
constexpr SystemCall::Path kDescriptor = {0, kNone};
// Newer than Debian 12's headers, and the same on every architecture.
constexpr int64_t kFchmodat2 = 452;

constexpr SystemCall kCalls[] = {
    {SYS_openat, Kind::kOpen, kAt, 2},
    {SYS_newfstatat, Kind::kStat, kAt, 3},
    {SYS_statx, Kind::kStat, kAt, 2},
    {SYS_openat2, Kind::kOpenHow, kAt, 2},
    {SYS_execve, Kind::kExecute, kPlain},
    {SYS_execveat, Kind::kExecute, kAt, 4},
    {SYS_faccessat, Kind::kAccess, kAt},
    {SYS_faccessat2, Kind::kAccess, kAt, 3},
    {SYS_readlinkat, Kind::kReadLink, kAt},
    {SYS_chdir, Kind::kEnter, kPlain},
    {SYS_getdents64, Kind::kList, kDescriptor},
    {SYS_truncate, Kind::kTruncate, kPlain},
    {SYS_ftruncate, Kind::kTruncate, kDescriptor},
    {SYS_fchmodat, Kind::kChange, kAt},
    {kFchmodat2, Kind::kChange, kAt, 3},
    {SYS_fchownat, Kind::kChange, kAt, 4},
    {SYS_utimensat, Kind::kChange, kAt, 3},
    {SYS_setxattr, Kind::kChange, kPlain},
    {SYS_lsetxattr, Kind::kChangeLink, kPlain},
    {SYS_removexattr, Kind::kChange, kPlain},
    {SYS_lremovexattr, Kind::kChangeLink, kPlain},
    {SYS_mkdirat, Kind::kMakeDirectory, kAt},
    {SYS_mknodat, Kind::kMakeOther, kAt},
    {SYS_symlinkat, Kind::kMakeOther, {1, 2}},
    {SYS_linkat, Kind::kHardLink, kAt, 4, {2, 3}},
    {SYS_unlinkat, Kind::kRemove, kAt},
    {SYS_renameat, Kind::kRename, kAt, kNone, {2, 3}},
    {SYS_renameat2, Kind::kRename, kAt, 4, {2, 3}},
    {SYS_bind, Kind::kBind},
    {SYS_listen, Kind::kListen},
    {SYS_connect, Kind::kConnect},
    {SYS_sendto, Kind::kSendTo},
    {SYS_sendmsg, Kind::kSendMessage},
    {SYS_sendmmsg, Kind::kSendMessage},
    {SYS_ptrace, Kind::kDebug},
    {SYS_chroot, Kind::kHide},
    {SYS_pivot_root, Kind::kHide},
    {SYS_mount, Kind::kHide},
    {SYS_move_mount, Kind::kHide},
    {SYS_setns, Kind::kHide},
    {SYS_open_by_handle_at, Kind::kHide},
#ifdef SYS_open
    {SYS_open, Kind::kOpen, kPlain, 1},
    {SYS_creat, Kind::kCreate, kPlain},
    {SYS_stat, Kind::kStat, kPlain},
    {SYS_lstat, Kind::kLinkStat, kPlain},
    {SYS_access, Kind::kAccess, kPlain},
    {SYS_readlink, Kind::kReadLink, kPlain},
    {SYS_getdents, Kind::kList, kDescriptor},
    {SYS_chmod, Kind::kChange, kPlain},
    {SYS_chown, Kind::kChange, kPlain},
    {SYS_lchown, Kind::kChangeLink, kPlain},
    {SYS_utime, Kind::kChange, kPlain},
    {SYS_utimes, Kind::kChange, kPlain},
    {SYS_futimesat, Kind::kChange, kAt},
    {SYS_mkdir, Kind::kMakeDirectory, kPlain},
    {SYS_mknod, Kind::kMakeOther, kPlain},
    {SYS_symlink, Kind::kMakeOther, {kNone, 1}},
    {SYS_link, Kind::kHardLink, kPlain, kNone, {kNone, 1}},
    {SYS_unlink, Kind::kRemove, kPlain},
    {SYS_rmdir, Kind::kRemove, kPlain},
    {SYS_rename, Kind::kRename, kPlain, kNone, {kNone, 1}},
#endif
};

// A prctl option that the kernel doesn't have, and the filter's answer to it.
constexpr uint32_t kAskOption = 0x6861'7372;
constexpr uint32_t kAnswer = EL2HLT;
// The x32 calls of x86-64 start here.
constexpr uint32_t kFirstForeignNumber = 0x4000'0000;

class Program {
 public:
  void Load(size_t offset) { Add(BPF_LD | BPF_W | BPF_ABS, offset); }
  void LoadArgument(int index, bool high_half = false) {
    Load(offsetof(seccomp_data, args) + sizeof(uint64_t) * index +
         (high_half ? sizeof(uint32_t) : 0));
  }
  void Return(uint32_t action) { Add(BPF_RET | BPF_K, action); }
  // Runs the next `length` instructions only if the test holds.
  void If(uint16_t test, uint32_t value, uint8_t length) {
    Add(BPF_JMP | test | BPF_K, value, 0, length);
  }
  void Unless(uint16_t test, uint32_t value, uint8_t length) {
    Add(BPF_JMP | test | BPF_K, value, length, 0);
  }
  sock_fprog Finish() {
    return {static_cast<uint16_t>(code_.size()), code_.data()};
  }

 private:
  void Add(uint16_t operation, size_t value, uint8_t if_true = 0,
           uint8_t if_false = 0) {
    code_.push_back(
        {operation, if_true, if_false, static_cast<uint32_t>(value)});
  }

  std::vector<sock_filter> code_;
};

void AddCall(const SystemCall& call, uint32_t trace, Program& program) {
  const auto number = static_cast<uint32_t>(call.number);
  if (call.number == SYS_newfstatat || call.number == SYS_statx) {
    // This is how the C library does fstat, which is a third of all calls.
    program.If(BPF_JEQ, number, 4);
    program.LoadArgument(call.flags);
    program.If(BPF_JSET, AT_EMPTY_PATH, 1);
    program.Return(SECCOMP_RET_ALLOW);
  } else if (call.kind == Kind::kSendTo) {
    // And this is send, if it has no address.
    program.If(BPF_JEQ, number, 6);
    program.LoadArgument(4);
    program.If(BPF_JEQ, 0, 3);
    program.LoadArgument(4, true);
    program.If(BPF_JEQ, 0, 1);
    program.Return(SECCOMP_RET_ALLOW);
  } else {
    program.If(BPF_JEQ, number, 1);
  }
  program.Return(trace);
}

}  // namespace

const SystemCall* SystemCallFor(uint32_t filter_value) {
  return filter_value < std::size(kCalls) ? &kCalls[filter_value] : nullptr;
}

absl::Status InstallFilter() {
  constexpr uint32_t kForeign = SECCOMP_RET_TRACE | std::size(kCalls);
  Program program;
  program.Load(offsetof(seccomp_data, arch));
  program.Unless(BPF_JEQ, kArchitecture, 1);
  program.Return(kForeign);
  program.Load(offsetof(seccomp_data, nr));
  program.If(BPF_JGE, kFirstForeignNumber, 1);
  program.Return(kForeign);
  for (uint32_t i = 0; i < std::size(kCalls); ++i) {
    AddCall(kCalls[i], SECCOMP_RET_TRACE | i, program);
  }
  // Its opens can't be seen. Programs fall back, as on an older kernel.
  program.If(BPF_JEQ, SYS_io_uring_setup, 1);
  program.Return(SECCOMP_RET_ERRNO | ENOSYS);
  program.If(BPF_JEQ, SYS_prctl, 3);
  program.LoadArgument(0);
  program.If(BPF_JEQ, kAskOption, 1);
  program.Return(SECCOMP_RET_ERRNO | kAnswer);
  program.Return(SECCOMP_RET_ALLOW);

  const sock_fprog filter = program.Finish();
  // This is no sandbox, so spare the command the processor's slow mitigations.
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
              SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) != 0) {
    return ERRNO_ERROR("installing a system call filter");
  }
  return absl::OkStatus();
}

bool IsUnderFilter() {
  return prctl(kAskOption, 0, 0, 0, 0) < 0 && errno == kAnswer;
}

}  // namespace hasrun
