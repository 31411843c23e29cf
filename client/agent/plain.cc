// Files, values and entries, with no step around them.
#include <algorithm>
#include <utility>

#include "client/agent/frame.h"
#include "client/agent/operations.h"
#include "client/agent/values.h"
#include "client/src/staging/damage.h"
#include "client/src/staging/download.h"
#include "client/src/step/outage.h"
#include "client/src/step/restore_entry.h"
#include "client/src/step/secrets.h"
#include "client/src/step/transfer.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::agent {
namespace {

// Entries that are published together share a sync, and all share the wait for
// a round trip.
constexpr size_t kMostInFlight = 16;

Fingerprint FingerprintOf(const Fields& key) {
  key.AllowOnly({"recipe", "fingerprint"});
  if (!key.Has("recipe")) return key.FingerprintAt("fingerprint");
  Recipe recipe;
  key.AddRecipe("recipe", recipe);
  return recipe.fingerprint();
}

struct NewEntry {
  static NewEntry Read(const Fields& fields) {
    fields.AllowOnly({"recipe", "files", "values", "used", "label", "summary",
                      "seconds", "replace"});
    NewEntry entry{
        .files = fields.Named("files"),
        .values = fields.Named("values"),
        .used = fields.Digests("used"),
        .provenance = {.duration = absl::Seconds(fields.Number("seconds")),
                       .label = fields.Bytes("label"),
                       .summary = fields.Bytes("summary")},
        .replace = fields.Flag("replace")};
    fields.AddRecipe("recipe", entry.recipe);
    if (entry.recipe.fields().empty()) fields.Fail("recipe", "given");
    return entry;
  }

  absl::Status CheckNoSecret(const Secrets& secrets) const {
    for (const Recipe::Field& field : recipe.fields()) {
      RETURN_IF_ERROR(secrets.CheckText(field.name, "the recipe"));
      RETURN_IF_ERROR(secrets.CheckText(field.value, "the recipe"));
    }
    for (const auto& [name, bytes] : values)
      RETURN_IF_ERROR(secrets.CheckText(bytes, "the value " + Quote(name)));
    RETURN_IF_ERROR(secrets.CheckText(provenance.label, "the label"));
    return secrets.CheckText(provenance.summary, "the summary");
  }

  absl::StatusOr<Published> Publish(Session& session) && {
    Capture capture(session);
    ASSIGN_OR_RETURN(auto snapshots, SnapshotFiles(session, files));
    RETURN_IF_ERROR(capture.AddExisting(std::move(snapshots)));
    for (auto& [name, bytes] : values) capture.AddValue(name, std::move(bytes));
    capture.AddContentKeys(EntryKey::Role::kUsed, used);
    ASSIGN_OR_RETURN(Draft draft,
                     std::move(capture).Finish(recipe, std::move(provenance)));
    if (replace) draft.publication.replaces = {recipe.fingerprint()};
    return UploadAndPublish(session.connection(), draft);
  }

  Recipe recipe;
  NamedBytes files;
  NamedBytes values;
  std::vector<Digest> used;
  Provenance provenance;
  bool replace = false;
};

struct Wanted {
  static Wanted Read(const Fields& fields) {
    fields.AllowOnly({"output", "path", "fingerprint", "directory", "names"});
    if (!fields.Has("output")) {
      return {.path = fields.Path("directory"),
              .fingerprint = fields.FingerprintAt("fingerprint"),
              .names = fields.Paths("names")};
    }
    const Fields output = fields.Object("output");
    const auto kind = static_cast<Output::Kind>(
        output.Choice("kind", {"file", "executable", "tree", "symlink"}));
    return {Output{"", kind, output.DigestAt("digest")}, fields.Path("path")};
  }

  absl::StatusOr<std::vector<std::string>> Restore(Session& session) const {
    if (output) {
      auto displaced = RestoreOutput(session, *output, path);
      if (absl::IsDataLoss(displaced.status()))
        ReportDamagedEntry(session, {.outputs = {*output}});
      return displaced;
    }
    ASSIGN_OR_RETURN(auto hits,
                     session.lookups_with_blobs.Lookup({fingerprint}));
    if (!hits.front()) {
      return absl::NotFoundError("no result has the fingerprint " +
                                 fingerprint.ToString());
    }
    return RestoreHit(session, *std::move(hits.front()), names, path);
  }

  std::optional<Output> output;
  std::string path;
  Fingerprint fingerprint;
  std::vector<std::string> names;
};

absl::Status ReadInto(Session& session, absl::Span<const Digest> digests,
                      const std::string& path) {
  ASSIGN_OR_RETURN(Descriptor file, Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  for (const Digest& digest : digests) {
    const absl::Status fetched = FetchBlob(
        session, digest, {},
        [&](absl::string_view chunk) { return WriteAll(file.get(), chunk); });
    if (absl::IsDataLoss(fetched))
      ReportDamagedEntry(session, {.standard_output = digest});
    RETURN_IF_ERROR(fetched);
  }
  return file.Close();
}

}  // namespace

absl::Status HashFiles(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"paths"});
  const std::vector<std::string> paths = request.Paths("paths");
  RETURN_IF_ERROR(request.status());
  ASSIGN_OR_RETURN(const auto outputs, DescribePaths(host.session, paths));
  Json& list = reply.header["outputs"] = Json::array();
  for (const Output& output : outputs) list.push_back(reply.Describe(output));
  return absl::OkStatus();
}

absl::Status Lookup(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"keys", "values", "peek"});
  std::vector<Fingerprint> fingerprints;
  for (const Fields& key : request.Objects("keys"))
    fingerprints.push_back(FingerprintOf(key));
  const std::vector<std::string> names = request.Paths("values");
  const LookupOptions options = {names.empty() ? 0 : kInlineValueBytes,
                                 request.Flag("peek")};
  RETURN_IF_ERROR(request.status());
  std::vector<std::optional<Hit>> hits;
  RETURN_IF_ERROR(GuardAgainstOutage(host.session, false, [&] {
    ASSIGN_OR_RETURN(
        hits, LookupEntries(host.session.connection(), fingerprints, options));
    return absl::OkStatus();
  }));

  const auto is_wanted = [&](const Output& output) {
    return std::count(names.begin(), names.end(), output.name) > 0;
  };
  Values values(host.session);
  for (std::optional<Hit>& hit : hits) {
    if (!hit) continue;
    for (const Output& output : hit->entry.outputs) {
      if (is_wanted(output)) values.Want(output.digest, hit->blobs);
    }
  }
  RETURN_IF_ERROR(values.Fetch());

  Json& results = reply.header["results"] = Json::array();
  for (size_t i = 0; i < hits.size(); ++i) {
    Json& result = results.emplace_back();
    result["fingerprint"] = fingerprints[i].ToString();
    if (!hits[i]) continue;
    Json attached = Json::object();
    bool whole = true;
    for (const Output& output : hits[i]->entry.outputs) {
      if (!is_wanted(output)) continue;
      const std::string* bytes = values.Find(output.digest);
      whole &= bytes != nullptr;
      if (whole) attached[ValidUtf8(output.name)] = reply.Attach(*bytes);
    }
    if (!whole) continue;
    result["entry"] = reply.Describe(hits[i]->entry);
    result["values"] = std::move(attached);
  }
  return absl::OkStatus();
}

absl::Status Store(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"entries"});
  std::vector<NewEntry> entries;
  for (const Fields& fields : request.Objects("entries"))
    entries.push_back(NewEntry::Read(fields));
  RETURN_IF_ERROR(request.status());
  const Secrets secrets(host.variables);
  for (const NewEntry& entry : entries)
    RETURN_IF_ERROR(entry.CheckNoSecret(secrets));

  std::vector<Published> published(entries.size());
  RETURN_IF_ERROR(ParallelFor(entries.size(), kMostInFlight, [&](size_t i) {
    ASSIGN_OR_RETURN(published[i], std::move(entries[i]).Publish(host.session));
    return absl::OkStatus();
  }));
  constexpr std::array kOutcomes = {"stored", "already_stored", "conflict"};
  Json& results = reply.header["results"] = Json::array();
  for (const auto& [outcome, entry] : published) {
    results.push_back({{"outcome", kOutcomes[static_cast<size_t>(outcome)]},
                       {"entry", reply.Describe(entry)}});
  }
  return absl::OkStatus();
}

absl::Status Restore(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"items"});
  std::vector<Wanted> items;
  for (const Fields& fields : request.Objects("items"))
    items.push_back(Wanted::Read(fields));
  RETURN_IF_ERROR(request.status());
  std::vector<std::vector<std::string>> displaced(items.size());
  RETURN_IF_ERROR(ParallelFor(items.size(), kMostInFlight, [&](size_t i) {
    ASSIGN_OR_RETURN(displaced[i], items[i].Restore(host.session));
    return absl::OkStatus();
  }));
  Json& places = reply.header["displaced"] = Json::array();
  for (const std::vector<std::string>& own : displaced) {
    for (const std::string& place : own) places.push_back(reply.Text(place));
  }
  return absl::OkStatus();
}

absl::Status Read(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"digests", "into"});
  const std::vector<Digest> digests = request.Digests("digests");
  const std::string into = request.Path("into");
  RETURN_IF_ERROR(request.status());
  if (!into.empty()) return ReadInto(host.session, digests, into);
  Values values(host.session);
  BlobMap none;
  for (const Digest& digest : digests) values.Want(digest, none);
  RETURN_IF_ERROR(values.Fetch());
  Json& blobs = reply.header["blobs"] = Json::array();
  for (const Digest& digest : digests) {
    const std::string* bytes = values.Find(digest);
    blobs.push_back(bytes == nullptr ? Json() : reply.Attach(*bytes));
  }
  return absl::OkStatus();
}

absl::Status Traffic(Host& host, const Fields&, Reply& reply) {
  const Activity& activity = host.session.activity;
  reply.header = {{"bytes_hashed", activity.bytes_hashed.load()},
                  {"bytes_uploaded", activity.bytes_uploaded.load()},
                  {"bytes_downloaded", activity.bytes_downloaded.load()}};
  return absl::OkStatus();
}

}  // namespace hasrun::agent
