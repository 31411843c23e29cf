// Whoever reads a namespace sees its arguments, streams and outputs. This is
// what must stay out of them.
#ifndef HASRUN_CLIENT_SRC_STEP_SECRETS_H_
#define HASRUN_CLIENT_SRC_STEP_SECRETS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/src/base/environment.h"
#include "client/src/base/text_search.h"
#include "client/src/staging/spool.h"

namespace hasrun {

// A credential that only grants access, and so doesn't change results.
bool IsWellKnownCredential(absl::string_view name);

// Well known, or likely to be one by its name and value. PAD_TOKEN=<pad> is
// not.
bool IsCredential(absl::string_view name, absl::string_view value);

// Whether the text holds something like scheme://user:password@host.
bool HoldsUrlPassword(absl::string_view text);

// The values of an environment's credentials. Each check gives
// FailedPrecondition, naming `what` and the variable but not its value.
class Secrets {
 public:
  explicit Secrets(const Variables& variables);

  absl::Status CheckText(absl::string_view text, absl::string_view what) const;
  static absl::Status CheckNoUrlPassword(const Spool& spool,
                                         absl::string_view what);

  // For content too long to check twice: add the values to a search of it.
  void AddNeedles(TextSearch& search) const;
  absl::Status CheckNotFound(const TextSearch& search,
                             absl::string_view what) const;

 private:
  Variables credentials_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_SECRETS_H_
