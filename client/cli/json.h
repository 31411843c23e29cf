// What --json and --report print. Bytes that aren't UTF-8 appear as \xNN.
#ifndef HASRUN_CLIENT_CLI_JSON_H_
#define HASRUN_CLIENT_CLI_JSON_H_

#include <nlohmann/json.hpp>
#include <string>

#include "hasrun/entry.h"
#include "hasrun/recipe.h"

namespace hasrun::cli {

using Json = nlohmann::ordered_json;

const char* KindName(Output::Kind kind);

Json ToJson(const Output& output);
Json ToJson(const Entry& entry);
Json ToJson(const Recipe& recipe);

// In ASCII, so that no text in it can drive a terminal.
std::string FormatJson(const Json& json);
void PrintJson(const Json& json);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_JSON_H_
