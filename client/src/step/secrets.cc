#include "client/src/step/secrets.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// A shorter value turns up in other text by chance.
constexpr size_t kShortestSearchedBytes = 6;
constexpr size_t kLongestUserInfoBytes = 4096;

bool EndsWithWord(absl::string_view name,
                  std::initializer_list<absl::string_view> words) {
  return std::any_of(words.begin(), words.end(), [&](absl::string_view word) {
    return absl::EndsWithIgnoreCase(name, word) &&
           (name.size() == word.size() ||
            name[name.size() - word.size() - 1] == '_');
  });
}

bool LooksLikeAToken(absl::string_view value) {
  return value.size() >= 8 && value.front() != '/' &&
         std::all_of(value.begin(), value.end(), [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains("_-+/=.:~", c);
         });
}

absl::Status Leak(absl::string_view what, absl::string_view name) {
  return FailedPrecondition(what, " holds the value of ", Printable(name),
                            ", which the cache's readers would see");
}

absl::Status UrlLeak(absl::string_view what) {
  return FailedPrecondition(what,
                            " holds a URL's password, which the cache's "
                            "readers would see");
}

}  // namespace

bool IsWellKnownCredential(absl::string_view name) {
  static constexpr absl::string_view kNames[] = {
      "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
      "ACTIONS_RUNTIME_TOKEN",
      "ANACONDA_API_TOKEN",
      "ANTHROPIC_API_KEY",
      "AWS_ACCESS_KEY_ID",
      "AWS_SECRET_ACCESS_KEY",
      "AWS_SECURITY_TOKEN",
      "AWS_SESSION_TOKEN",
      "AZURE_CLIENT_SECRET",
      "AZURE_STORAGE_CONNECTION_STRING",
      "AZURE_STORAGE_KEY",
      "AZURE_STORAGE_SAS_TOKEN",
      "CARGO_REGISTRY_TOKEN",
      "CI_JOB_TOKEN",
      "CI_REGISTRY_PASSWORD",
      "COMET_API_KEY",
      "DATABRICKS_TOKEN",
      "DOCKER_PASSWORD",
      "GEMINI_API_KEY",
      "GH_TOKEN",
      "GITHUB_PAT",
      "GITHUB_TOKEN",
      "GITLAB_TOKEN",
      "GOOGLE_API_KEY",
      "HASRUN_TOKEN",
      "HF_TOKEN",
      "HUGGING_FACE_HUB_TOKEN",
      "JUPYTERHUB_API_TOKEN",
      "JUPYTER_TOKEN",
      "KAGGLE_KEY",
      "MLFLOW_TRACKING_PASSWORD",
      "MLFLOW_TRACKING_TOKEN",
      "MYSQL_PWD",
      "NCBI_API_KEY",
      "NPM_TOKEN",
      "OPENAI_API_KEY",
      "PGPASSWORD",
      "SLURM_JWT",
      "TOWER_ACCESS_TOKEN",
      "TWINE_PASSWORD",
      "VAULT_TOKEN",
      "WANDB_API_KEY"};
  return std::binary_search(std::begin(kNames), std::end(kNames), name);
}

bool IsCredential(absl::string_view name, absl::string_view value) {
  if (value.empty()) return false;
  return IsWellKnownCredential(name) || HoldsUrlPassword(value) ||
         EndsWithWord(name, {"PASSWORD", "PASSWD", "PASSPHRASE", "SECRET",
                             "SECRET_KEY", "PRIVATE_KEY"}) ||
         (EndsWithWord(name,
                       {"TOKEN", "API_KEY", "APIKEY", "ACCESS_KEY", "PAT"}) &&
          LooksLikeAToken(value));
}

bool HoldsUrlPassword(absl::string_view text) {
  for (size_t at = FindText(text, "://"); at != absl::string_view::npos;
       at = FindText(text, "://", at + 3)) {
    absl::string_view authority = text.substr(at + 3, kLongestUserInfoBytes);
    authority = authority.substr(0, authority.find_first_of("/ \t\r\n\"'<>"));
    const size_t colon = authority.find(':');
    const size_t end = authority.rfind('@');
    if (end == absl::string_view::npos || colon >= end) continue;
    const absl::string_view password =
        authority.substr(colon + 1, end - colon - 1);
    // Masked, or a variable for a shell to fill in.
    if (password.find_first_not_of('*') != absl::string_view::npos &&
        password.front() != '$') {
      return true;
    }
  }
  return false;
}

Secrets::Secrets(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (value.size() >= kShortestSearchedBytes && IsCredential(name, value)) {
      credentials_.emplace(name, value);
    }
  }
}

absl::Status Secrets::CheckText(absl::string_view text,
                                absl::string_view what) const {
  for (const auto& [name, value] : credentials_) {
    if (absl::StrContains(text, value)) return Leak(what, name);
  }
  return HoldsUrlPassword(text) ? UrlLeak(what) : absl::OkStatus();
}

absl::Status Secrets::CheckNoUrlPassword(const Spool& spool,
                                         absl::string_view what) {
  std::string window;
  return spool.ForEachChunk([&](absl::string_view chunk) {
    window.erase(
        0, window.size() - std::min(window.size(), kLongestUserInfoBytes));
    window.append(chunk.data(), chunk.size());
    return HoldsUrlPassword(window) ? UrlLeak(what) : absl::OkStatus();
  });
}

void Secrets::AddNeedles(TextSearch& search) const {
  for (const auto& [name, value] : credentials_) {
    search.Add(value, TextSearch::Match::kAnywhere);
  }
}

absl::Status Secrets::CheckNotFound(const TextSearch& search,
                                    absl::string_view what) const {
  for (const auto& [name, value] : credentials_) {
    if (search.Found(value)) return Leak(what, name);
  }
  return absl::OkStatus();
}

}  // namespace hasrun
