#include "server/cache/namespaces.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/status.h"
#include "common/text.h"
#include "server/index/packing.h"

namespace hasrun {
namespace {

constexpr size_t kNameBytes = 100;
constexpr size_t kReadThroughNames = 8;

}  // namespace

absl::Status CheckNamespaceName(absl::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._-/", c);
  };
  if (!name.empty() && name.size() <= kNameBytes &&
      std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return InvalidArgument(Quote(name), " can't name a namespace; use 1 to ",
                         kNameBytes, " ASCII letters, digits and . _ - /");
}

absl::Status Namespaces::Load() {
  if (Peers* peers = index_.peers()) {
    subscription_ = peers->OnSettings([this] { return Reload(); });
  }
  return Reload();
}

absl::Status Namespaces::Reload() {
  const absl::MutexLock loading(&loading_);
  ASSIGN_OR_RETURN(const auto rows,
                   index_.ReadSettings(SettingsTable::kNamespaces));
  std::map<std::string, NamespaceSettings> loaded;
  for (const auto& [name, value] : rows) {
    NamespaceSettings& settings = loaded[name];
    RETURN_IF_ERROR(Unpack(value, settings.quota_bytes, settings.read_through));
  }
  const absl::MutexLock lock(&mutex_);
  settings_ = std::move(loaded);
  return absl::OkStatus();
}

absl::StatusOr<Scope> Namespaces::Resolve(absl::string_view name) const {
  RETURN_IF_ERROR(CheckNamespaceName(name));
  Scope scope{std::string(name)};
  scope.readable = Get(scope.home).read_through;
  scope.readable.insert(scope.readable.begin(), scope.home);
  return scope;
}

NamespaceSettings Namespaces::Get(const std::string& name) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = settings_.find(name);
  return found == settings_.end() ? NamespaceSettings() : found->second;
}

std::map<std::string, NamespaceSettings> Namespaces::All() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return settings_;
}

absl::Status Namespaces::Update(
    const std::string& name, absl::FunctionRef<void(NamespaceSettings&)> edit) {
  RETURN_IF_ERROR(CheckNamespaceName(name));
  return ChangeSettings(index_.peers(), [&] { return Edit(name, edit); });
}

absl::Status Namespaces::Edit(
    const std::string& name, absl::FunctionRef<void(NamespaceSettings&)> edit) {
  const absl::MutexLock lock(&updating_);
  if (index_.peers()) RETURN_IF_ERROR(Reload());
  NamespaceSettings settings = Get(name);
  edit(settings);
  if (settings.read_through.size() > kReadThroughNames) {
    return InvalidArgument("a namespace can read through to at most ",
                           kReadThroughNames, " others");
  }
  for (const std::string& other : settings.read_through) {
    RETURN_IF_ERROR(CheckNamespaceName(other));
    if (other == name || std::ranges::count(settings.read_through, other) > 1) {
      return InvalidArgument(Quote(name), " would read ", Quote(other),
                             " twice; name each other namespace once");
    }
  }
  const std::string value = Pack(settings.quota_bytes, settings.read_through);
  const bool plain = settings.quota_bytes == 0 && settings.read_through.empty();
  RETURN_IF_ERROR(index_.WriteSetting(
      SettingsTable::kNamespaces, name,
      plain ? std::nullopt : std::optional<absl::string_view>(value)));
  return Reload();
}

}  // namespace hasrun
