#include "tests/server/store_fixture.h"

#include <filesystem>

namespace hasrun {

StoreFixture::StoreFixture() {
  options_.clock = [this] {
    return absl::Now() + absl::Microseconds(advanced_micros_.load());
  };
}

void StoreFixture::Reopen() {
  store_.reset();
  ASSERT_OK_AND_ASSIGN(store_, Store::Open(directory_, options_, backends_));
}

void StoreFixture::Advance(absl::Duration time) {
  advanced_micros_ += absl::ToInt64Microseconds(time);
}

void StoreFixture::Await(absl::FunctionRef<bool()> done) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (!done()) {
    ASSERT_LT(absl::Now(), deadline) << "it never came about";
    absl::SleepFor(absl::Milliseconds(5));
  }
}

Scope StoreFixture::In(absl::string_view name) {
  return cache().namespaces.Resolve(name).value();
}

absl::StatusOr<Published> StoreFixture::TryPublish(const Step& step,
                                                   absl::string_view name) {
  return cache().publisher.Publish(In(name), step.publication());
}

StoreFixture::Outcome StoreFixture::Publish(const Step& step,
                                            absl::string_view name) {
  const absl::StatusOr<Published> published = TryPublish(step, name);
  EXPECT_OK(published);
  return published.ok() ? published->outcome : Outcome::kMissingBlobs;
}

void StoreFixture::Write(const std::string& bytes, absl::string_view name) {
  EXPECT_OK(cache().blobs.Write(In(name), {{Digest::Of(bytes), bytes}},
                                Durability::kSynced));
}

std::optional<v1::Entry> StoreFixture::Lookup(const Step& step,
                                              absl::string_view name,
                                              const LookupOptions& options) {
  std::optional<v1::Entry> entry;
  EXPECT_OK(cache().finder.Lookup(
      In(name), {step.fingerprint()}, options,
      [&](absl::string_view encoded, absl::Span<const BlobContent>) {
        if (!encoded.empty()) entry = ParseStoredEntry(encoded).value();
      }));
  return entry;
}

bool StoreFixture::Has(const Step& step, absl::string_view name) {
  return Lookup(step, name, {.peek = true}).has_value();
}

bool StoreFixture::HasBlob(const std::string& bytes, absl::string_view name) {
  return cache().blobs.Read(In(name), {Digest::Of(bytes)}).value()[0] == bytes;
}

bool StoreFixture::CanRead(const Step& step, absl::string_view name) {
  return std::ranges::all_of(step.blobs(), [&](const auto& blob) {
    return HasBlob(blob.second, name);
  });
}

std::vector<std::string> StoreFixture::Files(const std::string& under) {
  std::vector<std::string> paths;
  std::error_code error;
  std::filesystem::recursive_directory_iterator entry(
      absl::StrCat(directory_, "/", under), error);
  while (entry != decltype(entry)()) {
    if (entry->is_regular_file(error)) paths.push_back(entry->path());
    // Eviction removes a directory with its last file.
    if (entry.increment(error); error) return Files(under);
  }
  return paths;
}

std::string StoreFixture::FileOf(const std::string& bytes) {
  for (const std::string& path : Files()) {
    if (absl::StrContains(path, Hash::Of(bytes).ToString())) return path;
  }
  ADD_FAILURE() << "the blob has no file";
  return scratch_ / "absent";
}

}  // namespace hasrun
