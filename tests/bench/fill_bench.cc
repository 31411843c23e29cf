// Adds entries to a stopped daemon's store: fill_bench DIRECTORY COUNT [MODEL].
// With MODEL, each has keys of its own. A tenth also pass for runs of the step
// whose fingerprint is MODEL, so that a search for that one has many to go
// through.
#include <string>
#include <vector>

#include "server/index/rocks_index.h"
#include "tests/bench/running_daemon.h"

int main(int argc, char** argv) {
  using namespace hasrun;  // NOLINT(google-build-using-namespace)
  using Role = EntryKey::Role;
  if (argc == 3) {
    FillStore(argv[1], std::stoull(argv[2]));
    return 0;
  }
  if (argc != 4) return 2;
  const std::string directory = argv[1];
  const EntryId model{"default", Must(Hash::Parse(argv[3]))};
  std::string encoded;
  std::vector<EntryKey> similar;
  {
    const auto index = Must(OpenRocksIndex(directory + "/index"));
    similar = Must(index->ReadKeys(model));
    std::erase_if(similar, [](auto key) { return key.role != Role::kSimilar; });
    Must(index->ReadEntries({"default"}, model.space, {model.fingerprint},
                            [&](const EntryView* entry) {
                              if (entry) encoded = std::string(entry->encoded);
                              return true;
                            }));
  }
  FillStore(directory, std::stoull(argv[2]), [&](uint64_t i, NewEntry& entry) {
    if (i % 10 == 0) {
      entry.encoded = encoded;
      entry.keys = similar;
    }
    entry.keys.push_back({Role::kMade, FingerprintOf(i + 1)});
    entry.keys.push_back({Role::kUsed, FingerprintOf(i)});
  });
  return 0;
}
