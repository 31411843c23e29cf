// Turns a finished run's findings into a filled watch list.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_RECORDING_H_
#define HASRUN_CLIENT_SRC_OBSERVE_RECORDING_H_

#include <deque>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/observe/filled_list.h"
#include "client/src/observe/rules.h"

namespace hasrun {

// What the rules need to know of this caller and its disk.
Circumstances CircumstancesOf(const Caller& caller,
                              std::vector<std::string> declared_outputs);

class Recording {
 public:
  Recording(const Caller& caller,
            absl::Span<const std::string> declared_outputs)
      : caller_(caller), filler_(caller, declared_outputs) {}

  // Gives the conditions the values that the command met, and adds `more`.
  // `texts` are what it was given as arguments. Aborted, naming the file: one
  // has changed since.
  absl::StatusOr<FilledList> Fill(absl::Span<const Need> needs,
                                  const WatchList& more,
                                  absl::Span<const std::string> texts);

 private:
  // Null if the command didn't change what the condition is about.
  const Answer* AnswerFromTrace(const Need& need, const Condition& condition,
                                const ListingMask& mask);

  const Caller& caller_;
  Filler filler_;
  std::deque<Answer> from_trace_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_RECORDING_H_
