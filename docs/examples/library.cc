// Counts the words of text.txt into count.txt, unless anyone has done so.
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "hasrun/client.h"

namespace {

absl::Status CountWords() {
  std::ifstream text("text.txt");
  std::ofstream count("count.txt");
  count << std::distance(std::istream_iterator<std::string>(text), {}) << '\n';
  return count.flush() ? absl::OkStatus() : absl::DataLossError("writing");
}

}  // namespace

int main() {
  absl::StatusOr<hasrun::Client> client = hasrun::Client::Create({});
  if (!client.ok()) {
    std::cerr << client.status() << '\n';
    return 1;
  }
  hasrun::Step step;
  step.recipe.Add("function", "", "count-words").Add("version", "", "1");
  step.inputs = {"text.txt"};
  step.outputs = {"count.txt"};
  const absl::StatusOr<hasrun::StepResult> result =
      client->GetOrCompute(step, CountWords);
  if (!result.ok()) {
    std::cerr << result.status() << '\n';
    return 1;
  }
  const bool hit = result->outcome == hasrun::StepResult::Outcome::kHit;
  std::cout << (hit ? "restored" : "computed") << '\n';
}
