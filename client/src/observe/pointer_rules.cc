#include "client/src/observe/pointer_rules.h"

#include <optional>

#include "client/src/base/paths.h"
#include "client/src/staging/lazy_files.h"

namespace hasrun {
namespace {

// A step that runs again makes its outputs anew. That is also how it heals one
// that the cache has lost.
void DropIfOwn(const std::string& path, const Fingerprint& declared) {
  const std::optional<Pointer> pointer = ReadPointer(PointerPathFor(path));
  if (pointer && pointer->step == declared) DropPointer(path);
}

}  // namespace

absl::Status GiveWayToFiles(Session& session, const Fingerprint& declared,
                            const Access& access) {
  LazyFiles lazy(session);
  if (access.op == Access::Op::kList) {
    for (const std::string& name :
         ListDirectory(access.real).value_or(std::vector<std::string>())) {
      if (const auto pointed = PointedName(name))
        DropIfOwn(JoinPath(access.real, *pointed), declared);
    }
    return lazy.FetchInside(access.real, false);
  }
  const bool overwrites =
      !access.has(Access::kProbes) &&
      (access.op == Access::Op::kRenameTo || access.has(Access::kTruncates));
  const std::optional<Pointer> pointer =
      ReadPointer(PointerPathFor(access.real));
  if (overwrites && pointer && pointer->kind == Output::Kind::kFile)
    DropPointer(access.real);
  DropIfOwn(access.real, declared);
  return lazy.Fetch(access.real);
}

}  // namespace hasrun
