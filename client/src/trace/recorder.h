#ifndef HASRUN_CLIENT_SRC_TRACE_RECORDER_H_
#define HASRUN_CLIENT_SRC_TRACE_RECORDER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "client/src/trace/call_reader.h"

namespace hasrun {

// Turns the calls of a command's processes into accesses, leaving out repeats.
class Recorder {
 public:
  // `fetch` gets an access that meets a pointer, and returns once the pointer
  // has given way to its file.
  explicit Recorder(std::function<void(const Access&)> fetch =
                        [](const Access&) {})
      : fetch_(std::move(fetch)) {}

  // Returns whether it needs to hear how the call ends.
  bool Begin(Tracee& tracee, const SystemCall& call,
             const CallArguments& arguments);
  // `result` is the call's own: negative for an error.
  void End(Tracee& tracee, int64_t result);
  // For a process that is gone.
  void Abandon(pid_t id);

  // For what a host says that it does, resolved, and with kFailed if it fails.
  void Report(Access access);
  void NoteUnseen(std::string what);

  size_t waiting() const { return recorded_.size(); }
  std::vector<Access> Take() { return std::exchange(recorded_, {}); }

 private:
  struct Call {
    std::vector<Access> accesses;
    CallArguments arguments;
    // It lists a directory that holds files of hasrun's.
    bool shows_own_files = false;
  };

  bool FetchPointers(absl::Span<const Access> accesses);
  bool MeetsNewPointer(const Access& access);
  void RecordParent(const Tracee& tracee, const Access& failed);
  // Returns false for a repeat.
  bool Prepare(Access& look);

  const std::function<void(const Access&)> fetch_;
  Resolver resolver_;
  absl::flat_hash_map<pid_t, Call> unfinished_;
  absl::flat_hash_set<std::string> seen_;
  absl::flat_hash_set<std::string> written_;
  absl::flat_hash_set<std::string> fetched_;
  std::vector<Access> recorded_;
  uint64_t next_sequence_ = 0;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_RECORDER_H_
