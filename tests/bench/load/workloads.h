// Each returns what Target::Measure does, and checks the answers that it gets.
#ifndef HASRUN_TESTS_BENCH_LOAD_WORKLOADS_H_
#define HASRUN_TESTS_BENCH_LOAD_WORKLOADS_H_

#include "tests/bench/load/target.h"

namespace hasrun::load {

// Stores as many actions as there are entries, as many tiny blobs for their
// outputs, and some trees.
Json Fill(const Target& target);
// Stores a twentieth as many blobs of 4 KiB.
Json FillPages(const Target& target);
// Asks for all of that once, so that it is in whatever caches there are.
Json Warm(const Target& target);

// These pick at random from what was stored.
Json GetActions(const Target& target);
Json GetTreeActions(const Target& target);
Json FindMissingHot(const Target& target);
Json FindMissingRandom(const Target& target);
Json ReadSmall(const Target& target);
// Ends at the first hit, however long the server takes to start.
Json AwaitHit(const Target& target);

Json WriteSmall(const Target& target);

// Both return an object with "up" and "down".
Json TransferRandom(const Target& target);
Json TransferCsvWithZstd(const Target& target);

// For hasrund alone: lookups through the client library, which finds its server
// as it always does, among the entries that fill_bench stored.
Json LookUpSteps(const Target& target);

}  // namespace hasrun::load

#endif  // HASRUN_TESTS_BENCH_LOAD_WORKLOADS_H_
