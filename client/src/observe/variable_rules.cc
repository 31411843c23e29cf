#include "client/src/observe/variable_rules.h"

#include <elf.h>

#include <algorithm>
#include <iterator>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/src/base/paths.h"
#include "client/src/base/patterns.h"
#include "client/src/base/text_sketch.h"
#include "client/src/observe/watched_file.h"
#include "client/src/staging/download_outside.h"
#include "client/src/staging/lazy_files.h"
#include "client/src/step/secrets.h"
#include "client/src/step/variables.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

// A larger file is data, unless its name or mode says that it is code. This
// goes by what a pointer tells too, so that lazy data is never fetched to be
// searched.
constexpr uint64_t kLargestUnmarkedScriptBytes = 64 * limits::kKiB;
// On some file systems every file is executable.
constexpr uint64_t kLargestScriptBytes = 64 * limits::kMiB;
constexpr absl::string_view kCodeNames[] = {
    "*.py",      "*.pyx",    "*.ipynb",  "*.R",      "*.r",    "*.Rmd",
    "*.qmd",     "*.sh",     "*.bash",   "*.pl",     "*.pm",   "*.jl",
    "*.js",      "*.mjs",    "*.cjs",    "*.ts",     "*.rb",   "*.lua",
    "*.tcl",     "*.m",      "*.nf",     "*.groovy", "*.smk",  "*.mk",
    "*.cmake",   "*.ninja",  "*.awk",    "*.toml",   "*.yaml", "*.yml",
    "*.cfg",     "*.conf",   "*.config", "*.ini",    "*.so",   "*.node",
    "Makefile*", "Snakefile"};

// In these tables, '*' at either end stands for anything.
constexpr absl::string_view kNeverCount[] = {
    "PATH", "_", "TMP", "TMPDIR", "TEMP", "TEMPDIR", "HASRUN_*"};

// They say who and where the caller is. Libraries mention them all the time.
constexpr absl::string_view kCountOnlyInOwnFiles[] = {"HOME",
                                                      "PWD",
                                                      "OLDPWD",
                                                      "SHLVL",
                                                      "SHELL",
                                                      "USER",
                                                      "USERNAME",
                                                      "LOGNAME",
                                                      "HOSTNAME",
                                                      "MAIL",
                                                      "PS1",
                                                      "PROMPT_COMMAND",
                                                      "HIST*",
                                                      "TERM*",
                                                      "COLORTERM",
                                                      "*_COLORS",
                                                      "CLICOLOR",
                                                      "DISPLAY",
                                                      "WAYLAND_DISPLAY",
                                                      "XAUTHORITY",
                                                      "XMODIFIERS",
                                                      "SESSION_MANAGER",
                                                      "EDITOR",
                                                      "VISUAL",
                                                      "PAGER",
                                                      "LESS*",
                                                      "BROWSER",
                                                      "MANPATH",
                                                      "INFOPATH",
                                                      "PYTHONSTARTUP",
                                                      "XDG_*",
                                                      "SSH_*",
                                                      "DBUS_*",
                                                      "TMUX*",
                                                      "*_proxy",
                                                      "*_PROXY",
                                                      "KRB5CCNAME",
                                                      "GIT_ASKPASS",
                                                      "CI",
                                                      "GITHUB_*",
                                                      "SLURM_JOB*",
                                                      "CONDA_*",
                                                      "VIRTUAL_ENV_PROMPT",
                                                      "MAKELEVEL",
                                                      "MAKE_TERM*",
                                                      "LC_TERMINAL*"};

// They decide which files a program opens, so they count before any is seen.
constexpr absl::string_view kSearchPaths[] = {
    "LD_LIBRARY_PATH",   "LD_PRELOAD",
    "LIBRARY_PATH",      "CPATH",
    "C_INCLUDE_PATH",    "CPLUS_INCLUDE_PATH",
    "PYTHONPATH",        "PYTHONHOME",
    "PERL5LIB",          "PERLLIB",
    "R_LIBS*",           "CLASSPATH",
    "JAVA_TOOL_OPTIONS", "NODE_PATH",
    "RUBYLIB",           "JULIA_LOAD_PATH"};

bool MayBeCode(const LocalFile& file) {
  const absl::string_view name = NameOf(file.path);
  return file.stamp.size_bytes <= kLargestUnmarkedScriptBytes ||
         file.stamp.is_executable() || absl::StrContains(name, ".so.") ||
         MatchesAny(name, kCodeNames);
}

std::vector<std::string> CandidatesIn(const Variables& variables, bool own) {
  std::vector<std::string> names;
  for (const auto& [name, value] : variables) {
    if (VariableRules::Counts(name, own)) names.push_back(name);
  }
  return names;
}

// How many jobs make runs, and how it hands them out, changes no result.
std::string WithoutJobs(absl::string_view flags) {
  std::vector<absl::string_view> words =
      absl::StrSplit(flags, ' ', absl::SkipEmpty());
  std::erase_if(words, [](absl::string_view word) {
    return absl::StartsWith(word, "-j") ||
           absl::StartsWith(word, "--jobserver-");
  });
  return absl::StrJoin(words, " ");
}

// The answers hold only for the names that were searched for.
std::string KeyPrefix(const VariableSearch& search, absl::string_view rule) {
  const Hash names = Hash::Of(absl::StrJoin(search.names(), "="));
  return absl::StrCat("names-1:", rule, names.bytes().substr(0, 12));
}

}  // namespace

bool VariableRules::Counts(absl::string_view name, bool own) {
  return !MatchesAny(name, kNeverCount) && !IsWellKnownCredential(name) &&
         (own || !MatchesAny(name, kCountOnlyInOwnFiles));
}

VariableRules::VariableRules(Session& session, const Variables& variables,
                             const Roots& roots, const RunSettings& settings,
                             Reads reads)
    : session_(session),
      variables_(variables),
      roots_(roots),
      settings_(settings),
      reads_(reads),
      in_own_(reads == Reads::kGuessed ? CandidatesIn(variables, true)
                                       : std::vector<std::string>()),
      in_others_(reads == Reads::kGuessed ? CandidatesIn(variables, false)
                                          : std::vector<std::string>()) {}

VariableRules::Names VariableRules::NamedUpFront(
    absl::Span<const std::string> declared,
    absl::Span<const std::string> arguments) const {
  Names names;
  if (reads_ == Reads::kReported) {
    for (const std::string& name : declared) names.merge(ReadAs(name));
    return names;
  }
  for (const std::string& argument : arguments)
    in_own_.Search(argument, Mention::kWord, names);
  for (const auto& [name, value] : variables_) {
    if (IsLocaleVariable(name) || MatchesAny(name, kSearchPaths) ||
        settings_.env.contains(name) ||
        std::count(declared.begin(), declared.end(), name) > 0) {
      names.insert(name);
    }
  }
  return names;
}

absl::StatusOr<std::vector<VariableRules::Names>> VariableRules::NamedBy(
    absl::Span<const LocalFile* const> files) {
  if (reads_ == Reads::kReported) return std::vector<Names>(files.size());
  std::vector<const LocalFile*> code;
  std::copy_if(files.begin(), files.end(), std::back_inserter(code),
               [](const LocalFile* file) { return MayBeCode(*file); });
  const std::string own_prefix = KeyPrefix(in_own_, "own");
  const std::string other_prefix = KeyPrefix(in_others_, "other");
  ASSIGN_OR_RETURN(
      const std::vector<std::string> answers,
      AskOnce(
          session_, code,
          [&](const LocalFile& file) -> absl::string_view {
            return IsOwn(file) ? own_prefix : other_prefix;
          },
          [&](const LocalFile& file) -> absl::StatusOr<std::string> {
            ASSIGN_OR_RETURN(const Names found, SearchFile(file));
            return absl::StrCat("=", absl::StrJoin(found, "="));
          }));
  std::vector<Names> names(files.size());
  for (size_t i = 0, next = 0; next < code.size(); ++i) {
    if (files[i] != code[next]) continue;
    if (const std::string& answer = answers[next++]; answer.size() > 1)
      names[i] = absl::StrSplit(answer, '=', absl::SkipEmpty());
  }
  return names;
}

bool VariableRules::IsOwn(const LocalFile& file) const {
  return roots_.InWorkspace(file.path) && !roots_.InEnvironment(file.path);
}

VariableRules::Names VariableRules::ReadAs(const std::string& name) const {
  if (name.empty()) {
    const std::vector<std::string> names = CandidatesIn(variables_, false);
    return {names.begin(), names.end()};
  }
  // One that is ignored counts as mentioned even if it is unset.
  return variables_.contains(name) || IsIgnoredByUser(name) ? Names{name}
                                                            : Names();
}

VariableRules::Names VariableRules::All() const {
  Names names;
  for (const auto& [name, value] : variables_) {
    if (!IsWellKnownCredential(name) && name != "_") names.insert(name);
  }
  return names;
}

bool VariableRules::IsIgnoredByUser(const std::string& name) const {
  return MatchesAny(name, settings_.ignore_env);
}

absl::Status VariableRules::AddTo(const Names& names, Recipe& recipe) const {
  for (const std::string& name : names) {
    if (IsIgnoredByUser(name)) continue;
    std::string value = GetVariable(variables_, name);
    if (name == "MAKEFLAGS" || name == "MFLAGS") {
      value = WithoutJobs(value);
      if (value.empty()) continue;
    }
    RETURN_IF_ERROR(AddVariable(name, roots_.Relocate(value), recipe));
  }
  return absl::OkStatus();
}

absl::StatusOr<VariableRules::Names> VariableRules::SearchFile(
    const LocalFile& file) const {
  const bool own = IsOwn(file);
  const VariableSearch& search = own ? in_own_ : in_others_;
  // Most objects in a bucket can be seen to name none, without being fetched.
  if (const auto outside = file.lazy && !file.digest.empty()
                               ? LazyFiles(session_).OutsideAt(file.path)
                               : std::nullopt) {
    const std::string sketch = SketchOfOutside(session_, *outside, file.digest);
    if (std::ranges::none_of(search.names(), [&](const std::string& name) {
          return MayMention(sketch, name);
        })) {
      return Names();
    }
  }
  // Enough for any name and what surrounds it.
  constexpr size_t kOverlapBytes = 512;
  Names names;
  std::optional<Mention> mention;
  std::string window;
  RETURN_IF_ERROR(ForEachChunkOf(session_, file, [&](absl::string_view chunk) {
    if (!mention) {
      if (!absl::StartsWith(chunk, ELFMAG) &&
          file.stamp.size_bytes > kLargestScriptBytes) {
        return false;
      }
      const Mention in_text = own ? Mention::kWord : Mention::kInCode;
      mention = LooksLikeText(chunk) ? in_text : Mention::kInProgram;
    }
    window.erase(0, window.size() - std::min(window.size(), kOverlapBytes));
    window.append(chunk.data(), chunk.size());
    search.Search(window, *mention, names);
    return true;
  }));
  return names;
}

}  // namespace hasrun
