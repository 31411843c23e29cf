// hasrun lineage, as a tree, JSON or Graphviz.
#include "client/src/lineage/lineage.h"

#include <set>

#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/find_entry.h"
#include "client/cli/flags.h"
#include "client/cli/invocation.h"
#include "client/cli/json.h"
#include "client/cli/printing.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::cli {
namespace {

using Direction = LineageOptions::Direction;

std::string StepTitle(const Entry& entry) {
  const Provenance& made = entry.provenance;
  return Shorten(made.label.empty() ? made.summary : made.label);
}

class LineageTree {
 public:
  explicit LineageTree(const Lineage& lineage)
      : lineage_(lineage), shown_(lineage.steps.size()) {}

  void PrintFile(size_t position, const std::string& lead,
                 const std::string& indent) {
    const Lineage::File& file = lineage_.files[position];
    std::string line =
        absl::StrCat(lead, Printable(file.name), "  ", ShortName(file.sha256));
    if (file.other_makers > 0) {
      absl::StrAppend(&line, "  (", file.other_makers, " other ",
                      file.other_makers == 1 ? "step" : "steps",
                      " made the same bytes)");
    }
    PrintLine(line);
    for (size_t i = 0; i < file.steps.size(); ++i) {
      const bool last = i + 1 == file.steps.size();
      PrintStep(file.steps[i], indent + Branch(last), indent + Stem(last));
    }
  }

 private:
  static const char* Branch(bool last) { return last ? "└─ " : "├─ "; }
  static const char* Stem(bool last) { return last ? "   " : "│  "; }

  void PrintStep(size_t position, const std::string& lead,
                 const std::string& indent) {
    const Lineage::Step& step = lineage_.steps[position];
    const Provenance& made = step.entry.provenance;
    const std::string start =
        absl::StrCat(lead, "$ ", StepTitle(step.entry), "  [",
                     ShortName(step.entry.fingerprint()), ", ");
    if (shown_[position]) return PrintLine(start + "shown above]");
    shown_[position] = true;
    PrintLine(absl::StrCat(start, FormatMaker(made), ", ",
                           FormatAge(made.created), "]"));
    constexpr size_t kEndsShown = 20;
    std::vector<size_t> files;
    size_t ends = 0;
    for (const size_t file : step.files) {
      if (!lineage_.files[file].steps.empty() || ++ends <= kEndsShown) {
        files.push_back(file);
      }
    }
    const size_t hidden = step.files.size() - files.size();
    for (size_t i = 0; i < files.size(); ++i) {
      const bool last = i + 1 == files.size() && hidden == 0;
      PrintFile(files[i], indent + Branch(last), indent + Stem(last));
    }
    if (hidden > 0) {
      PrintLine(absl::StrCat(indent, Branch(true), "and ", hidden,
                             " more, which --json lists"));
    }
  }

  const Lineage& lineage_;
  std::vector<bool> shown_;
};

Json LineageJson(const Lineage& lineage, Direction direction) {
  const bool up = direction == Direction::kUp;
  const auto file_json = [&](size_t position) {
    const Lineage::File& file = lineage.files[position];
    Json steps = Json::array();
    for (const size_t step : file.steps) {
      steps.push_back(lineage.steps[step].entry.fingerprint().ToString());
    }
    Json json = {{"name", ValidUtf8(file.name)},
                 {"sha256", file.sha256.ToString()},
                 {up ? "made_by" : "used_by", std::move(steps)}};
    if (up) json["other_makers"] = file.other_makers;
    return json;
  };
  Json steps = Json::array();
  for (const Lineage::Step& step : lineage.steps) {
    Json files = Json::array();
    for (const size_t file : step.files) files.push_back(file_json(file));
    steps.push_back(ToJson(step.entry));
    steps.back()[up ? "used" : "made"] = std::move(files);
  }
  return {{"start", file_json(0)},
          {"steps", std::move(steps)},
          {"complete", lineage.complete}};
}

// Graphviz also reads entities in a quoted label.
std::string DotLabel(const std::string& printable, const Hash& hash) {
  return absl::StrCat(
      "label=\"",
      absl::StrReplaceAll(printable,
                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}),
      "\\n", ShortName(hash), "\"");
}

// Arrows point the way that data flowed. A file under one name is one node.
void PrintDot(const Lineage& lineage, Direction direction) {
  std::set<std::string> printed;
  const auto print = [&](const std::string& statement) {
    if (printed.insert(statement).second) PrintLine("  " + statement + ";");
  };
  const auto link = [&](const std::string& near, const std::string& far) {
    print(direction == Direction::kUp ? far + " -> " + near
                                      : near + " -> " + far);
  };
  const auto node_of = [](const Lineage::File& file) {
    return "f" + ShortName(Hash::Of(file.sha256.ToString() + file.name));
  };
  PrintLine("digraph lineage {");
  for (const Lineage::File& file : lineage.files) {
    print(absl::StrCat(node_of(file), " [shape=note, ",
                       DotLabel(Printable(file.name), file.sha256), "]"));
    for (const size_t step : file.steps) {
      link(node_of(file), absl::StrCat("s", step));
    }
  }
  for (size_t i = 0; i < lineage.steps.size(); ++i) {
    const Entry& entry = lineage.steps[i].entry;
    print(absl::StrCat("s", i, " [shape=box, style=rounded, ",
                       DotLabel(StepTitle(entry), entry.fingerprint()), "]"));
    for (const size_t file : lineage.steps[i].files) {
      link(absl::StrCat("s", i), node_of(lineage.files[file]));
    }
  }
  PrintLine("}");
}

absl::StatusOr<Lineage> TraceOperand(Session& session, const std::string& typed,
                                     const LineageOptions& options) {
  ASSIGN_OR_RETURN(FileOrEntry start, FindFileOrEntry(session, typed));
  if (auto* entry = std::get_if<Entry>(&start)) {
    return TraceEntry(session, typed, std::move(*entry), options);
  }
  return TraceFile(session, std::get<Output>(start), options);
}

}  // namespace

absl::StatusOr<int> ShowLineage(Arguments arguments) {
  Flags flags("hasrun lineage", "FILE|FINGERPRINT",
              "Shows the steps and inputs that made a file, which is found by "
              "its content. Exits with 1 if there are none.");
  LineageOptions options;
  bool down = false;
  bool json = false;
  bool dot = false;
  flags.Switch("--down", down, "Show what was made from it instead");
  flags.Number("--depth", options.depth, "At most this many steps deep");
  flags.Number("-n,--limit", options.limit,
               "At most this many steps; 1000 by default");
  flags.Switch("--json", json, "Print JSON");
  flags.Switch("--dot", dot, "Print a graph for Graphviz");
  ASSIGN_OR_RETURN(const std::vector<std::string> operands,
                   flags.Parse(arguments));
  if (operands.size() != 1) return InvalidArgument("lineage needs one file");
  if (json && dot) return InvalidArgument("choose --json or --dot");
  constexpr size_t kMostSteps = 10'000;
  if (options.depth == 0 || options.limit == 0 || options.limit > kMostSteps) {
    return InvalidArgument("--depth is at least 1, and --limit from 1 to ",
                           kMostSteps);
  }
  if (down) options.direction = Direction::kDown;
  ASSIGN_OR_RETURN(const Invocation* invocation, Begin());
  ASSIGN_OR_RETURN(const Lineage lineage,
                   TraceOperand(*invocation->session, operands[0], options));
  if (json) {
    PrintJson(LineageJson(lineage, options.direction));
  } else if (dot) {
    PrintDot(lineage, options.direction);
  } else {
    LineageTree(lineage).PrintFile(0, "", "");
  }
  if (!lineage.complete) Tell("there is more; see --depth and --limit");
  if (!lineage.steps.empty()) return 0;
  Tell(absl::StrCat("no stored step ", down ? "used" : "made", " the bytes of ",
                    Quote(operands[0])));
  return 1;
}

}  // namespace hasrun::cli
