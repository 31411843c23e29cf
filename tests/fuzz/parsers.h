// The parsers that we wrote, each with what must hold of whatever it accepts.
// libFuzzer drives them in `./dev faults fuzz`, and corpus/NAME has their
// seeds.
#ifndef HASRUN_TESTS_FUZZ_PARSERS_H_
#define HASRUN_TESTS_FUZZ_PARSERS_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hasrun {

// OK if the bytes are accepted, Internal if a promise is broken, and any other
// code if they are refused.
using Parser = absl::Status (*)(absl::string_view bytes);

const std::map<std::string, Parser>& Parsers();

// As `parser`, but a refusal that could drive a terminal is a broken promise.
absl::Status TryParser(Parser parser, absl::string_view bytes);

}  // namespace hasrun

#endif  // HASRUN_TESTS_FUZZ_PARSERS_H_
