#include "client/src/step/turn.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun {

absl::StatusOr<Turn> TakeTurn(
    Session& session, const Step& step, Keying& keying, Hash key,
    absl::FunctionRef<absl::StatusOr<bool>(bool waited)> look_again) {
  bool waited = false;
  std::optional<std::string> difference;
  LeaseWait wait{absl::Now() + step.wait};
  wait.on_holder = [&](const LeaseHolder& holder) {
    waited = true;
    if (!step.on_wait || step.wait <= absl::ZeroDuration()) return;
    step.on_wait(absl::StrCat("waiting for ", Printable(holder.user), "@",
                              Printable(holder.host), ", who began this step ",
                              FormatElapsed(std::max(absl::Now() - holder.since,
                                                     absl::ZeroDuration())),
                              " ago"));
  };
  wait.on_progress = [&](absl::string_view progress) {
    difference = keying.FirstDifference(progress);
    return !difference;
  };
  while (true) {
    absl::StatusOr<LeaseAnswer> answer =
        AcquireLease(session.connection(), key, wait);
    RETURN_IF_ERROR(session.activity.CheckCancelled());
    if (answer.ok() && answer->kind == LeaseAnswer::Kind::kLeft && difference) {
      // Those who differ in the same way still share one run.
      key = Hash::Of(
          absl::StrCat(key.bytes(), *std::exchange(difference, std::nullopt)));
      continue;
    }
    Turn turn{false, answer.ok() ? std::move(answer->lease) : nullptr};
    // Also with the lease in hand:
    //   1. We miss.  2. Its holder publishes, and lets go.  3. We get it.
    if (waited || answer.ok()) {
      ASSIGN_OR_RETURN(turn.hit, look_again(waited));
    }
    if (turn.hit && turn.lease)
      std::exchange(turn.lease, nullptr)->End(Lease::Ending::kDone);
    // If the result that we waited for didn't fit, the next one may not either.
    return turn;
  }
}

}  // namespace hasrun
