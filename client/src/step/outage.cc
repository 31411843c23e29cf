#include "client/src/step/outage.h"

#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/text.h"

namespace hasrun {

absl::Status GuardAgainstOutage(Session& session, bool insist,
                                absl::FunctionRef<absl::Status()> call) {
  constexpr int64_t kQuietSeconds = 20;
  const std::string& address = session.settings.server.address;
  const std::string key = absl::StrCat("outage:", Hash::Of(address).bytes());
  int64_t since = 0;
  if (absl::SimpleAtoi(session.store.Get(key), &since) && !insist) {
    const int64_t age = absl::ToUnixSeconds(absl::Now()) - since;
    if (age >= 0 && age < kQuietSeconds) {
      return absl::UnavailableError(
          absl::StrCat(address.empty() ? "the private daemon"
                                       : "the cache at " + Printable(address),
                       " is unavailable: it didn't answer ", age, " s ago"));
    }
  }
  absl::Status status = call();
  if (absl::IsDeadlineExceeded(status)) {
    session.store.Put({{key, absl::StrCat(absl::ToUnixSeconds(absl::Now()))}});
  } else if (since != 0) {
    session.store.Put({{key, "0"}});
  }
  return status;
}

}  // namespace hasrun
