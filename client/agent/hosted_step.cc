#include "client/agent/hosted_step.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/base/patterns.h"
#include "client/src/observe/ignored_paths.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::agent {
namespace {

// Text may name a directory by chance, or a whole archive of which the step
// reads one file.
constexpr size_t kMentionedNodes = 10'000;
constexpr uint64_t kMentionedBytes = uint64_t{4096} * limits::kMiB;

void Extend(std::vector<std::string>& list, std::vector<std::string> more) {
  std::move(more.begin(), more.end(), std::back_inserter(list));
}

bool Holds(const std::string& directory, absl::string_view name) {
  return access(JoinPath(directory, name).c_str(), F_OK) == 0;
}

// Whether a directory is a place to work in, rather than data.
bool IsPlace(const Host& host, const std::string& path) {
  const std::string real = RealPath(path).value_or(path);
  return host.roots.IsAtOrAboveRoot(real) || host.roots.InEnvironment(real) ||
         IsWithin(host.session.workspace.directory(), real) ||
         IsWithin("/tmp", real) || IsWithin("/var/tmp", real) ||
         IsWithin("/dev/shm", real) ||
         real == GetVariable(host.variables, "TMPDIR") ||
         IsProtectedPath(NameOf(real));
}

bool IsModest(const std::string& directory) {
  const absl::StatusOr<Snapshot> snapshot = Snapshot::Take(
      directory, {.links = Links::kFollow, .most_nodes = kMentionedNodes});
  if (!snapshot.ok()) return false;
  uint64_t size_bytes = 0;
  for (const LocalFile& file : snapshot->files)
    size_bytes += file.stamp.size_bytes;
  return size_bytes <= kMentionedBytes;
}

bool MentionCounts(Host& host, const std::string& directory,
                   std::vector<std::string>& notices) {
  // A package's name is everywhere in its code, which has a key of its own.
  if (Holds(directory, "__init__.py") ||
      (IsSystemPath(directory) && !host.roots.InWorkspace(directory))) {
    return false;
  }
  {
    const absl::MutexLock lock(&host.mu);
    if (host.passed_over.contains(directory)) return false;
  }
  if (IsModest(directory)) return true;
  notices.push_back(absl::StrCat(
      "the directory ", Quote(directory),
      " is too large to count as an input just because it is named; if a "
      "compiled library reads files there, declare them as inputs"));
  const absl::MutexLock lock(&host.mu);
  host.passed_over.insert(directory);
  return false;
}

}  // namespace

HostedStep HostedStep::Read(Host& host, const Fields& fields) {
  fields.AllowOnly({"recipe", "inputs", "paths", "mentions", "outputs",
                    "programs", "variables", "label", "summary", "refresh",
                    "observed", "allow_network", "ignore", "ignore_env"});
  HostedStep hosted{.step = {.label = fields.Bytes("label"),
                             .summary = fields.Bytes("summary"),
                             .refresh = fields.Flag("refresh")},
                    .observed = fields.Flag("observed"),
                    .settings = host.session.settings.run,
                    .variables = fields.Paths("variables"),
                    .programs = fields.Paths("programs")};
  hosted.AddOwn(fields);
  RunSettings& settings = hosted.settings;
  settings.allow_network |= fields.Flag("allow_network");
  Extend(settings.ignore_env, fields.Paths("ignore_env"));
  for (const std::string& pattern : fields.Paths("ignore")) {
    settings.ignore.push_back(
        AbsolutePattern(pattern, host.session.workspace.directory()));
  }
  return hosted;
}

void HostedStep::AddOwn(const Fields& fields) {
  fields.AddRecipe("recipe", step.recipe);
  Extend(step.inputs, fields.Paths("inputs"));
  Extend(step.outputs, fields.Paths("outputs"));
  Extend(paths, fields.Paths("paths"));
  Extend(mentions, fields.Paths("mentions"));
}

absl::Status HostedStep::Resolve(Host& host) {
  const Workspace& workspace = host.session.workspace;
  for (const std::string& program : programs) {
    const std::optional<std::string> found =
        program.find('/') == std::string::npos
            ? FindProgram(program, SearchDirectories(host.variables))
            : program;
    if (!found)
      return InvalidArgument("the program ", Quote(program), " isn't on PATH");
    work.implied_inputs.push_back({"program", std::string(NameOf(program)),
                                   JoinPath(workspace.directory(), *found)});
  }
  std::vector<std::string> outputs;
  outputs.reserve(step.outputs.size());
  for (const std::string& output : step.outputs)
    outputs.push_back(workspace.PathOf(workspace.NameFor(output)));

  std::set<std::string> seen;
  const auto consider = [&](const std::string& typed, bool is_mention) {
    std::string name = workspace.NameFor(typed);
    std::string path = workspace.PathOf(name);
    const Stamp stamp = StampOf(path, Links::kFollow).value_or(Stamp());
    const auto overlaps = [&](const std::string& output) {
      return IsWithin(path, output) || IsWithin(output, path);
    };
    const auto matches = [&](const std::string& pattern) {
      return MatchesPattern(path, pattern);
    };
    if (typed.empty() || !seen.insert(name).second ||
        std::any_of(outputs.begin(), outputs.end(), overlaps)) {
      return;
    }
    if (std::any_of(settings.ignore.begin(), settings.ignore.end(), matches)) {
      step.recipe.Add("ignore", name, "yes");
      return;
    }
    if ((!stamp.is_file() && !stamp.is_directory()) ||
        IsAlwaysIgnored(path, host.roots) || access(path.c_str(), R_OK) != 0) {
      return;
    }
    if (stamp.is_file() ||
        (!IsPlace(host, path) &&
         (!is_mention || MentionCounts(host, path, notices)))) {
      work.implied_inputs.push_back(
          {"input", std::move(name), std::move(path)});
    }
  };
  for (const std::string& path : paths) consider(path, false);
  for (const std::string& mention : mentions) consider(mention, true);
  return absl::OkStatus();
}

ObservedKeying::Subject HostedStep::AsSubject(const Host& host) const {
  return {.settings = settings,
          .variables = host.variables,
          .declared_variables = variables,
          .reported_from = &host.roots};
}

}  // namespace hasrun::agent
