#include "client/agent/reports.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/local/pointer.h"
#include "client/src/observe/ignored_paths.h"
#include "client/src/observe/pointer_rules.h"
#include "client/src/staging/download.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun::agent {
namespace {

using Kind = Condition::Kind;
using Op = Access::Op;

// A host reports before it acts, so how that ends is foretold. A wrong guess
// shows afterwards as a file that changed during the run.
bool CannotCreate(const Access& access) {
  return ::access(std::string(ParentOf(access.real)).c_str(), W_OK) != 0;
}

}  // namespace

absl::Status Reports::Add(const Fields& report) {
  report.AllowOnly(
      {"did", "path", "to", "flags", "name", "own", "step", "watch_list"});
  const std::string did = report.Bytes("did");
  const std::string path = report.Path("path");
  const std::string to = report.Path("to");
  const std::string name = report.Path("name");
  const auto flags =
      static_cast<int>(static_cast<int64_t>(report.Number("flags")));
  const bool own = report.Flag("own");
  RETURN_IF_ERROR(report.status());
  if (did == "open") {
    Open(path, flags);
  } else if (did == "stat") {
    Look(Op::kStat, path, Links::kFollow);
  } else if (did == "lstat") {
    Look(Op::kLinkStat, path, Links::kKeep);
  } else if (did == "list") {
    const Access directory = Examine(Op::kStat, path, Links::kFollow);
    Look(directory.before.is_directory() ? Op::kList : Op::kStat, path,
         Links::kFollow);
  } else if (did == "mkdir" || did == "link") {
    Access made = Examine(did == "link" ? Op::kMakeOther : Op::kMakeDirectory,
                          path, Links::kKeep);
    Change(made, made.before.exists() || CannotCreate(made));
  } else if (did == "remove") {
    Access removed = Examine(Op::kRemove, path, Links::kKeep);
    Change(removed, !removed.before.exists());
  } else if (did == "change") {
    Access changed = Examine(Op::kChangeInPlace, path, Links::kFollow);
    Change(changed, !changed.before.exists());
  } else if (did == "rename") {
    Rename(path, to);
  } else if (did == "connect") {
    recorder_.Report({.op = Op::kConnect, .detail = name});
  } else if (did == "getenv") {
    if (VariableRules::Counts(name, own))
      keying_.AddCondition({Kind::kVariable, name});
  } else if (did == "environ") {
    keying_.AddCondition({own ? Kind::kWholeEnvironment : Kind::kVariable});
  } else if (did == "step") {
    RETURN_IF_ERROR(AddInnerStep(report));
  } else {
    report.Fail("did", "one of the words in the manual");
  }
  keying_.Record(recorder_.Take());
  return report.status();
}

std::string Reports::FindLeftover() const {
  const auto found =
      std::find_if(made_.rbegin(), made_.rend(), [](const std::string& path) {
        return StampOf(path, Links::kKeep).value_or(Stamp()).exists();
      });
  return found == made_.rend() ? "" : *found;
}

Access Reports::Examine(Op op, const std::string& path, Links links) {
  Access access{op};
  if (!path.starts_with('/')) {
    access.base = RealPath(".").value_or("/");
    access.flags = Access::kRelative;
  }
  access.path = CleanPath(JoinPath(access.base, path));
  resolver_.Resolve(getppid(), links, access);
  if (op == Op::kList ||
      (!access.before.exists() &&
       ReadPointer(PointerPathFor(TopmostMissing(access.real))))) {
    const absl::Status fetched = GiveWayToFiles(host_.session, {}, access);
    if (!fetched.ok()) recorder_.NoteUnseen(std::string(fetched.message()));
    resolver_.Forget();
    access.waypoints.clear();
    resolver_.Resolve(getppid(), links, access);
  }
  // No host can tell whether an absolute path was made from a relative one.
  if (host_.roots.InWorkspace(access.path) || access.has(Access::kRelative))
    keying_.AddCondition({Kind::kDirectory});
  return access;
}

void Reports::Look(Op op, const std::string& path, Links links) {
  recorder_.Report(Examine(op, path, links));
}

void Reports::Change(Access access, bool fails) {
  if (fails) {
    access.flags |= Access::kFailed;
    if (!access.before.exists())
      Look(Op::kStat, std::string(ParentOf(access.path)), Links::kFollow);
  } else if (!IsAlwaysIgnored(access.real, host_.roots)) {
    made_.push_back(access.real);
  }
  recorder_.Report(std::move(access));
  resolver_.Forget();
}

void Reports::Open(const std::string& path, int flags) {
  const bool creates = (flags & O_CREAT) != 0;
  const bool exclusive = creates && (flags & O_EXCL) != 0;
  Access access = Examine(Op::kRead, path, Links::kFollow);
  const Stamp before = access.before;
  if (((flags & O_ACCMODE) == O_RDONLY && !creates) ||
      (before.exists() && !before.is_file())) {
    return recorder_.Report(std::move(access));
  }
  access.op = Op::kWrite;
  access.flags |= WriteFlagsOf(flags);
  const bool fails =
      before.exists() ? exclusive : !creates || CannotCreate(access);
  Change(std::move(access), fails);
}

void Reports::Rename(const std::string& from, const std::string& to) {
  Access source = Examine(Op::kRenameFrom, from, Links::kKeep);
  Access destination = Examine(Op::kRenameTo, to, Links::kKeep);
  if (!source.before.exists()) return Look(Op::kLinkStat, from, Links::kKeep);
  Change(std::move(source), false);
  Change(std::move(destination), false);
}

void Reports::ReadWhole(const std::string& path) {
  const absl::StatusOr<Snapshot> snapshot =
      Snapshot::Take(path, {Links::kFollow, {}, "__pycache__"});
  if (!snapshot.ok()) return Look(Op::kStat, path, Links::kFollow);
  for (const TreeNode& node : snapshot->nodes) {
    Look(node.kind == TreeNode::Kind::kDirectory ? Op::kList : Op::kRead,
         JoinPath(path, node.path), Links::kFollow);
  }
}

// A step depends on all that a step inside it does, even if that was a hit.
absl::Status Reports::AddInnerStep(const Fields& report) {
  HostedStep inner = HostedStep::Read(host_, report.Object("step"));
  const Digest list = report.DigestAt("watch_list");
  RETURN_IF_ERROR(report.status());
  RETURN_IF_ERROR(inner.Resolve(host_));
  for (const std::string& input : inner.step.inputs) ReadWhole(input);
  for (const auto& input : inner.work.implied_inputs) ReadWhole(input.path);
  for (const std::string& path : inner.paths)
    Look(Op::kStat, path, Links::kFollow);
  for (const std::string& name : inner.variables)
    keying_.AddCondition({Kind::kVariable, name});
  for (const std::string& output : inner.step.outputs) {
    Access made = Examine(Op::kMakeOther, output, Links::kKeep);
    made.before = {};
    Change(std::move(made), false);
  }
  if (list.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string bytes,
                   FetchBytes(host_.session, list, {}, limits::kRecipeBytes));
  ASSIGN_OR_RETURN(const WatchList conditions, DecodeWatchList(bytes));
  for (const Condition& condition : conditions) AddInnerCondition(condition);
  return absl::OkStatus();
}

void Reports::AddInnerCondition(const Condition& condition) {
  const auto look = [&](Op op, Links links) {
    if (const auto path = host_.roots.PathFor(condition.name))
      Look(op, *path, links);
  };
  switch (condition.kind) {
    case Kind::kContent:
      return look(Op::kRead, Links::kFollow);
    case Kind::kSize:
      return look(Op::kStat, Links::kFollow);
    case Kind::kListing:
      return look(Op::kList, Links::kFollow);
    case Kind::kLink:
    case Kind::kAbsent:
      return look(Op::kLinkStat, Links::kKeep);
    default:
      keying_.AddCondition(condition);
  }
}

}  // namespace hasrun::agent
