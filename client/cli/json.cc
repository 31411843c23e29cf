#include "client/cli/json.h"

#include <array>

#include "client/cli/printing.h"
#include "common/text.h"

namespace hasrun::cli {
namespace {

Json ToJson(const Digest& digest) {
  return {{"sha256", digest.hash().ToString()},
          {"size_bytes", digest.size_bytes()}};
}

}  // namespace

const char* KindName(Output::Kind kind) {
  constexpr std::array kNames = {"file", "executable", "tree", "symlink"};
  return kNames[static_cast<size_t>(kind)];
}

Json ToJson(const Output& output) {
  Json json = {{"name", ValidUtf8(output.name)},
               {"kind", KindName(output.kind)}};
  json.update(ToJson(output.digest));
  if (output.outside) json["locations"] = {ValidUtf8(output.outside->uri)};
  for (const Output::Location location : output.locations) {
    json["locations"].push_back(location == Output::Location::kIndex ? "index"
                                                                     : "file");
  }
  return json;
}

Json ToJson(const Entry& entry) {
  Json outputs = Json::array();
  for (const Output& output : entry.outputs) outputs.push_back(ToJson(output));
  const Provenance& made = entry.provenance;
  Json json = {{"fingerprint", entry.fingerprint().ToString()},
               {"label", ValidUtf8(made.label)},
               {"summary", ValidUtf8(made.summary)},
               {"user", ValidUtf8(made.user)},
               {"host", ValidUtf8(made.host)},
               {"created", FormatInstant(made.created)},
               {"duration_seconds", absl::ToDoubleSeconds(made.duration)},
               {"outputs", std::move(outputs)},
               {"stdout", ToJson(entry.standard_output)},
               {"stderr", ToJson(entry.standard_error)}};
  if (entry.conflicts > 0) json["conflicts"] = entry.conflicts;
  return json;
}

Json ToJson(const Recipe& recipe) {
  Json fields = Json::array();
  for (const Recipe::Field& field : recipe.fields()) {
    fields.push_back({{"kind", ValidUtf8(field.kind)},
                      {"name", ValidUtf8(field.name)},
                      {"value", ValidUtf8(field.value)}});
  }
  return fields;
}

std::string FormatJson(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace);
}

void PrintJson(const Json& json) { PrintLine(FormatJson(json)); }

}  // namespace hasrun::cli
