// The rules of observation, on traces written by hand and a disk that is a map.
#include "client/src/observe/rules.h"

#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/src/base/paths.h"
#include "client/src/observe/naming.h"
#include "tests/support/testing.h"

namespace hasrun {
namespace {

using Op = Access::Op;

constexpr char kWorkspace[] = "/home/ann/project";

// Plays a script such as "read a; write b" on a disk such as "a d/".
class Play {
 public:
  explicit Play(absl::string_view files) {
    for (const char* directory :
         {"/", "/home", "/home/ann", kWorkspace, "/tmp", "/usr/bin"}) {
      Create(directory, S_IFDIR | 0755);
    }
    for (const absl::string_view name :
         absl::StrSplit(files, ' ', absl::SkipEmpty())) {
      const bool large = absl::StrContains(name, "large");
      const uint64_t mode =
          absl::StrContains(name, "/bin/") ? S_IFREG | 0755 : S_IFREG | 0644;
      Create(PathOf(name), name.back() == '/' ? S_IFDIR | 0755 : mode)
          .size_bytes = large ? 1 << 30 : 1;
    }
  }

  std::string Outcome(absl::string_view script,
                      const SpelledOut& spelled_out = {}) {
    for (const absl::string_view line : absl::StrSplit(script, "; ")) {
      const std::vector<std::string> words = absl::StrSplit(line, ' ');
      Do(words[0], words[1], words.back());
    }
    const Roots roots({kWorkspace}, {"/home/ann"}, {{"/opt/env"}});
    Circumstances circumstances{roots,
                                {PathOf("declared")},
                                {PathOf("*.log")},
                                {"/opt/env/bin", "/usr/bin"},
                                {"/tmp"}};
    circumstances.stamp_now = [&](const std::string& path) {
      return disk_[path];
    };
    circumstances.real_path_now = [](const std::string& path) { return path; };
    const absl::StatusOr<Findings> findings =
        ApplyRules(accesses_, circumstances);
    if (!findings.ok()) return std::string(findings.status().message());
    std::vector<std::string> parts;
    for (const auto& [condition, need] :
         NameNeeds(findings->needs, roots, spelled_out)) {
      parts.push_back(
          absl::StrCat(FieldKindOf(condition.kind), " ", condition.name));
    }
    for (const Made& made : findings->outputs)
      parts.push_back("=> " + made.name);
    return absl::StrJoin(parts, ", ");
  }

 private:
  static std::string PathOf(absl::string_view name) {
    return CleanPath(JoinPath(kWorkspace, name));
  }

  Stamp& Create(const std::string& path, uint64_t mode) {
    return disk_[path] = {.inode = ++clock_, .size_bytes = 1, .mode = mode};
  }

  // Returns the path.
  std::string Note(Op op, const std::string& name, uint32_t flags = 0) {
    std::string path = PathOf(name);
    const bool relative = !name.starts_with('/');
    accesses_.push_back({.op = op,
                         .path = path,
                         .real = path,
                         .before = disk_[path],
                         .flags = flags | (relative ? Access::kRelative : 0U),
                         .base = relative ? kWorkspace : ""});
    return path;
  }

  void Write(const std::string& path) {
    if (!disk_[path].exists()) Create(path, S_IFREG | 0644);
    disk_[path].modified_nanos = static_cast<int64_t>(++clock_);
  }

  void Move(const std::string& from, const std::string& to) {
    for (const auto& [path, stamp] : std::map(disk_)) {
      if (IsWithin(path, from))
        disk_[JoinPath(to, PathBelow(path, from))] =
            std::exchange(disk_[path], {});
    }
  }

  void Do(const std::string& verb, const std::string& name,
          const std::string& other) {
    const std::map<std::string, Op> looks = {{"read", Op::kRead},
                                             {"run", Op::kExecute},
                                             {"stat", Op::kStat},
                                             {"list", Op::kList}};
    const std::map<std::string, Op> notes = {{"bind", Op::kBind},
                                             {"connect", Op::kConnect},
                                             {"unseen", Op::kUnseen}};
    if (looks.contains(verb)) {
      Note(looks.at(verb), name);
    } else if (notes.contains(verb)) {
      accesses_.push_back({.op = notes.at(verb), .detail = name});
    } else if (verb == "write" || verb == "append") {
      Write(Note(Op::kWrite, name, verb == "write" ? Access::kTruncates : 0U));
    } else if (verb == "empty") {
      Note(Op::kEmpty, name);
    } else if (verb == "mkdir") {
      Create(Note(Op::kMakeDirectory, name), S_IFDIR | 0755);
    } else if (verb == "remove") {
      disk_[Note(Op::kRemove, name)] = {};
    } else if (verb == "rename") {
      const std::string from = Note(Op::kRenameFrom, name);
      Move(from, Note(Op::kRenameTo, other));
    } else if (verb == "hide") {
      disk_[Note(Op::kChangeInPlace, name)].mode = S_IFREG | 0600;
    } else {
      ASSERT_EQ(verb, "intrude");
      Write(PathOf(name));
    }
  }

  std::map<std::string, Stamp> disk_;
  std::vector<Access> accesses_;
  uint64_t clock_ = 0;
};

struct Row {
  const char* disk;
  const char* script;
  const char* expected;
};

TEST(RulesTest, TracesGiveConditionsAndOutputs) {
  const std::vector<Row> rows = {
      {"a", "read a; read a", "file ./a"},
      {"", "stat a", "file ./a"},
      {"large", "stat large", "file ./large"},
      {"/usr/large", "stat /usr/large", "size /usr/large"},
      {"/usr/large", "stat /usr/large; read /usr/large", "file /usr/large"},
      {"d/", "list d", "listing ./d"},
      {"/opt/env/lib/x.py", "read /opt/env/lib/x.py", "file $1/lib/x.py"},
      {"", "stat /home/ann/.Rprofile", "file ~/.Rprofile"},
      {"",
       "stat /home; stat /tmp; read /etc/passwd; read /dev/null; write "
       "d/__pycache__/x",
       ""},
      {"", "read /etc/other; read /dev/shm/x",
       "file /etc/other, file /dev/shm/x"},
      {"x.log", "append x.log", "ignore {.}/*.log"},
      {"", "stat declared; mkdir declared; write declared/x", ""},

      {"/usr/bin/sort", "stat /opt/env/bin/sort; run /usr/bin/sort",
       "search sort, file /usr/bin/sort"},
      {"/usr/bin/sort", "run /usr/bin/sort", "file /usr/bin/sort"},
      {"", "stat /opt/env/bin/no; stat /usr/bin/no", "search no"},
      {"", "stat /opt/env/bin/no", "file $1/bin/no"},
      {"/usr/bin/make a", "run /usr/bin/make; stat a",
       "file /usr/bin/make, file ./a, mtime ./a"},

      {"", "write o; read o", "=> o"},
      {"o", "write o", "=> o"},
      {"", "stat o; write o", "creates ./o, => o"},
      {"o", "stat o; write o", "replaced ./o, => o"},
      {"o", "remove o; write o", "replaced ./o, => o"},
      {"", "append o", "absent ./o, => o"},
      {"", "append o; empty o", "=> o"},
      {"o", "append o; empty o", "=> o"},
      {"o", "write t; rename t o", "absent ./t, => o"},
      {"", "list .; write o", "listing ., creates ./o, => o"},
      {"d/", "write d/o", "file ./d, => d/o"},
      {"", "mkdir d; stat d/x; write d/o",
       "file ./d/x, fills ./d, => d, => d/o"},
      {"", "stat d; mkdir d; stat d/x; write d/o", "creates ./d, => d, => d/o"},
      {"", "mkdir d; list d", "creates ./d, => d"},
      {"", "mkdir /tmp/t; write /tmp/t/o; rename /tmp/t d",
       "creates ./d, => d, => d/o"},
      {"", "write /tmp/t; read /tmp/t; remove /tmp/t", ""},
      {"", "bind localhost:1; connect localhost:1; connect unix:/dev/log", ""},
  };
  for (const Row& row : rows) {
    EXPECT_EQ(Play(row.disk).Outcome(row.script), row.expected) << row.script;
  }
}

TEST(RulesTest, WhatAHitCouldNotRepeatIsRefusedByName) {
  const std::vector<Row> rows = {
      {"a", "append a", "edited 'a'"},
      {"a", "read a; write a", "edited 'a'"},
      {"a", "read a; write t; rename t a", "edited 'a'"},
      {"a", "remove a", "removed or moved 'a'"},
      {"a", "rename a b", "removed or moved 'a'"},
      {"", "write /tmp/o", "'/tmp/o' outside the workspace"},
      {"", "write o; hide o", "'o' private"},
      {"", "write hasrun.toml", "'hasrun.toml', which is never restored"},
      {"d/.git/", "write d/.git/config",
       "'d/.git/config', which is never restored"},
      {"a", "read a; intrude a; read a", "'a' changed during the run"},
      {"", "connect localhost:1", "--allow-network"},
      {"", "unseen something", "--no-observe"},
  };
  for (const Row& row : rows) {
    EXPECT_THAT(Play(row.disk).Outcome(row.script),
                testing::HasSubstr(row.expected))
        << row.script;
  }
}

TEST(RulesTest, APathIsNamedByHowTheCommandCameToIt) {
  constexpr char kScript[] = "read /home/ann/data/x";
  EXPECT_EQ(Play("").Outcome(kScript), "file ~/data/x, file ../data/x");
  EXPECT_EQ(Play("").Outcome(kScript, {.in_text = {"/home/ann/data"}}),
            "file /home/ann/data/x");
  EXPECT_EQ(Play("").Outcome(kScript, {.in_variables = {"/home/ann/data"}}),
            "file ~/data/x");
  EXPECT_EQ(
      Play("").Outcome("read /home/ann/project/a", {.in_text = {kWorkspace}}),
      "file ./a, location .");
  EXPECT_EQ(Play("").Outcome("read a", {.in_text = {kWorkspace}}), "file ./a");
}

}  // namespace
}  // namespace hasrun
