#include "client/src/step/declare.h"

#include <unistd.h>

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "client/src/base/paths.h"
#include "client/src/step/secrets.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

absl::Status CheckNoSecret(const Step& step) {
  const Secrets secrets(CurrentVariables());
  for (const Recipe::Field& field : step.recipe.fields()) {
    RETURN_IF_ERROR(secrets.CheckText(field.name, "a name in the recipe"));
    RETURN_IF_ERROR(secrets.CheckText(
        field.value,
        absl::StrCat("the ", Printable(field.kind), " ", Quote(field.name))));
  }
  RETURN_IF_ERROR(secrets.CheckText(step.summary, "the summary"));
  return secrets.CheckText(step.label, "the label");
}

// Each by its real path, and a link also by its own.
void KeepInputs(absl::Span<const DeclaredInputs::Input> inputs,
                std::vector<KeptPath>& kept) {
  // Resolving takes a system call for each name on the way.
  absl::flat_hash_map<absl::string_view, std::string> real_parents;
  for (const DeclaredInputs::Input& input : inputs) {
    const std::string description =
        absl::StrCat("the ", input.kind, " ", Quote(input.name));
    const auto [parent, added] = real_parents.try_emplace(ParentOf(input.path));
    if (added)
      parent->second = std::string(ParentOf(ResolveParent(input.path)));
    kept.push_back({JoinPath(parent->second, NameOf(input.path)), description});
    if (StampOf(input.path, Links::kKeep).value_or(Stamp()).is_symlink())
      kept.push_back({RealPath(input.path).value_or(""), description});
  }
}

}  // namespace

absl::StatusOr<Declared> Declared::Resolve(Session& session, const Step& step,
                                           const Work& work) {
  if (step.label.size() > limits::kProvenanceTextBytes) {
    return InvalidArgument("the label is past the limit of ",
                           limits::kProvenanceTextBytes, " bytes; shorten it");
  }
  Declared declared;
  declared.recipe_without_paths_ = step.recipe;
  declared.input_paths_ = work.implied_inputs;
  declared.uncacheable = work.uncacheable;
  std::vector<std::string> inputs = step.inputs;
  std::vector<std::string> outputs = step.outputs;
  ASSIGN_OR_RETURN(declared.outside_inputs_, TakeOutsidePaths(session, inputs));
  ASSIGN_OR_RETURN(declared.outside_outputs,
                   TakeOutsidePaths(session, outputs));
  for (const OutsidePath& output : declared.outside_outputs) {
    declared.recipe_without_paths_.Add("destination", output.place.name,
                                       output.address.ToString());
  }
  for (const std::string& typed : inputs) {
    if (typed.empty()) return InvalidArgument("an input's path is empty");
    std::string name = session.workspace.NameFor(typed);
    std::string path = session.workspace.PathOf(name);
    const Stamp stamp = StampOf(path, Links::kFollow).value_or(Stamp());
    if (stamp.exists() && !stamp.is_file() && !stamp.is_directory()) {
      if (path == "/dev/null") continue;
      declared.uncacheable =
          absl::StrCat("the input ", Quote(typed),
                       " is a pipe or device; use a file instead");
    } else {
      declared.input_paths_.push_back(
          {"input", std::move(name), std::move(path)});
    }
  }
  std::vector<KeptPath> kept = work.kept_paths;
  if (!step.outputs.empty()) KeepInputs(declared.input_paths_, kept);
  ASSIGN_OR_RETURN(declared.declaration.outputs,
                   ResolveOutputs(session, outputs, kept));
  if (const absl::Status secret = CheckNoSecret(step); !secret.ok()) {
    declared.uncacheable = std::string(secret.message());
  }
  return declared;
}

absl::StatusOr<std::vector<std::string>> Declared::MakeParents() const {
  std::vector<std::string> made;
  for (const DeclaredOutput& output : declaration.outputs) {
    std::vector<std::string> missing;
    for (std::string above(ParentOf(output.path));
         access(above.c_str(), F_OK) != 0 && above != "/";
         above = std::string(ParentOf(above))) {
      missing.push_back(above);
    }
    RETURN_IF_ERROR(MakeDirectories(std::string(ParentOf(output.path))));
    made.insert(made.begin(), missing.begin(), missing.end());
  }
  return made;
}

absl::StatusOr<std::vector<std::string>> Declared::StageInputs(
    Session& session, const std::string& summary) const {
  std::vector<std::string> displaced;
  for (const OutsidePath& input : outside_inputs_) {
    ASSIGN_OR_RETURN(const auto places, StageIn(session, input, summary));
    displaced.insert(displaced.end(), places.begin(), places.end());
  }
  return displaced;
}

absl::Status Declared::ReadInputs(Session& session) {
  ASSIGN_OR_RETURN(inputs, DeclaredInputs::Read(session, input_paths_,
                                                PathsOf(declaration.outputs)));
  declaration.recipe = recipe_without_paths_;
  inputs.AddTo(declaration.recipe);
  for (const DeclaredOutput& output : declaration.outputs) {
    declaration.recipe.Add("output", output.name, "");
  }
  fingerprint = declaration.recipe.fingerprint();
  return absl::OkStatus();
}

}  // namespace hasrun
