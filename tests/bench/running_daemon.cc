#include "tests/bench/running_daemon.h"

#include <grpcpp/create_channel.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "common/files.h"
#include "common/status.h"
#include "proto/convert.h"
#include "server/cache/entry_rules.h"
#include "server/data_directory.h"
#include "server/index/entry_changes.h"

namespace hasrun {

std::string EncodedEntry(uint64_t number, absl::Time created) {
  v1::Entry entry;
  ToProto(Digest::Of(absl::StrCat(number)), entry.mutable_recipe());
  for (const char* name : {"aln.bam", "aln.bam.bai", "log.txt"}) {
    v1::Output& output = *entry.add_outputs();
    output.set_name(name);
    output.set_kind(v1::Output::FILE);
    ToProto(Digest::Of(absl::StrCat(name, number)), output.mutable_digest());
  }
  entry.mutable_provenance()->set_user("user");
  entry.mutable_provenance()->set_host("node17");
  entry.mutable_provenance()->set_duration_micros(1'000'000);
  Stamp(created, entry);
  return entry.SerializeAsString();
}

void FillStore(const std::string& directory, uint64_t count,
               absl::FunctionRef<void(uint64_t, NewEntry&)> adjust) {
  constexpr uint64_t kEntriesAtOnce = 1000;
  const DataDirectory held = Must(DataDirectory::Open(directory));
  // In this order there is little to compact.
  std::vector<std::pair<Fingerprint, uint64_t>> order(count);
  for (uint64_t i = 0; i < count; ++i) order[i] = {FingerprintOf(i), i};
  std::ranges::sort(order);
  Database database(directory + "/index", {.memory_bytes = uint64_t{2} << 30});
  const Database::Use use(database);
  Must(use.status());
  const absl::Time now = absl::Now();
  for (uint64_t first = 0; first < count; first += kEntriesAtOnce) {
    Transaction change(database, use,
                       Must(database.GetRow<TotalsRow>(Pack(Table::kTotals))),
                       now, 0);
    for (const auto& [fingerprint, i] :
         absl::MakeSpan(order).subspan(first, kEntriesAtOnce)) {
      NewEntry entry{.fingerprint = fingerprint,
                     .encoded = EncodedEntry(i, now),
                     .created = now,
                     .cost = absl::Seconds(1),
                     .size_bytes = 1000};
      adjust(i, entry);
      Must(AddEntry(change, {"default", {"default"}}, entry));
    }
    Must(change.Commit());
  }
  Must(database.Compact(nullptr));
}

RunningDaemon::RunningDaemon(const std::string& directory,
                             std::vector<std::string> flags)
    : address_(absl::StrCat("unix:", directory, "/socket")) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe")
                                  .replace_filename("hasrund");
  flags.insert(flags.begin(), {program, "--dir", directory});
  std::vector<char*> arguments;
  arguments.reserve(flags.size() + 1);
  for (std::string& flag : flags) arguments.push_back(flag.data());
  arguments.push_back(nullptr);
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) Must(ERRNO_ERROR("making a pipe"));
  const Descriptor log(ends[0]);
  start_seconds_ = Seconds([&] {
    pid_ = fork();
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDERR_FILENO);
      execv(arguments[0], arguments.data());
      _exit(1);
    }
    close(ends[1]);
    std::string said;
    for (char next = 0; !absl::StrContains(said, "listening on");
         said += next) {
      if (read(log.get(), &next, 1) != 1)
        Must(absl::InternalError(absl::StrCat(program, " ended: ", said)));
    }
  });
  channel_ = NewChannel();
}

RunningDaemon::~RunningDaemon() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::shared_ptr<grpc::Channel> RunningDaemon::NewChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address_, grpc::InsecureChannelCredentials(),
                                   arguments);
}

uint64_t RunningDaemon::PeakMemoryBytes() const {
  const std::string status =
      Must(ReadFile(absl::StrCat("/proc/", pid_, "/status"), 1 << 20));
  return std::stoull(status.substr(status.find("VmHWM:") + 6)) * 1024;
}

}  // namespace hasrun
