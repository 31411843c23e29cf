#include "client/src/observe/rules.h"

#include "absl/container/flat_hash_set.h"
#include "client/src/observe/history.h"
#include "client/src/observe/ignored_paths.h"
#include "client/src/observe/input_rules.h"
#include "client/src/observe/output_rules.h"
#include "client/src/observe/scope.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Op = Access::Op;

// Whatever answers at another's address is input that we can't see.
absl::Status AddNetwork(absl::Span<const Access> accesses, bool allowed,
                        Findings& findings) {
  absl::flat_hash_set<absl::string_view> own;
  for (const Access& access : accesses) {
    if (access.op == Op::kBind && !access.has(Access::kFailed))
      own.insert(access.detail);
  }
  for (const Access& access : accesses) {
    if (access.op != Op::kConnect || own.contains(access.detail) ||
        IsHarmlessAddress(access.detail)) {
      continue;
    }
    if (!allowed) {
      return FailedPrecondition(
          "the command connected to ", Quote(access.detail),
          "; if the result doesn't depend on that, use --allow-network");
    }
    findings.needs.push_back({Condition::Kind::kNetworkAllowed});
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAllSeen(absl::Span<const Access> accesses) {
  for (const Access& access : accesses) {
    if (access.op == Op::kUnseen) {
      return FailedPrecondition(
          access.detail,
          "; declare its inputs and outputs, and use --no-observe");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Findings> ApplyRules(absl::Span<const Access> accesses,
                                    const Circumstances& circumstances) {
  RETURN_IF_ERROR(CheckAllSeen(accesses));
  const History history = History::Of(accesses);
  Scope scope(history, circumstances);
  Findings findings;
  RETURN_IF_ERROR(AddNetwork(accesses, circumstances.allow_network, findings));
  // Outputs first, since an edit is a better explanation than a changed input.
  Findings made;
  RETURN_IF_ERROR(FindOutputs(history, circumstances, scope, made));
  RETURN_IF_ERROR(FindInputs(history, circumstances, scope, findings));
  findings.needs.insert(findings.needs.end(), made.needs.begin(),
                        made.needs.end());
  findings.outputs = std::move(made.outputs);
  for (const std::string& pattern : scope.patterns_used()) {
    findings.needs.push_back({Condition::Kind::kIgnoredPath, pattern});
  }
  for (const Access& access : accesses) {
    if (access.op == Op::kEnvironment)
      findings.needs.push_back({Condition::Kind::kWholeEnvironment});
  }
  return findings;
}

}  // namespace hasrun
