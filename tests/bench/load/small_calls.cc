// The workloads that are made of unary calls.
#include <grpcpp/generic/generic_stub.h>

#include <cstring>
#include <numeric>
#include <random>

#include "common/files.h"
#include "proto/reapi_convert.h"
#include "reapi/remote_execution.grpc.pb.h"
#include "tests/bench/load/workloads.h"

namespace hasrun::load {
namespace {

#define HASRUN_REAPI "/build.bazel.remote.execution.v2."
constexpr const char* kGet = HASRUN_REAPI "ActionCache/GetActionResult";
constexpr const char* kUpdate = HASRUN_REAPI "ActionCache/UpdateActionResult";
constexpr const char* kFind =
    HASRUN_REAPI "ContentAddressableStorage/FindMissingBlobs";
constexpr const char* kWrite =
    HASRUN_REAPI "ContentAddressableStorage/BatchUpdateBlobs";
constexpr const char* kRead =
    HASRUN_REAPI "ContentAddressableStorage/BatchReadBlobs";

constexpr uint64_t kEndless = UINT64_MAX;
constexpr int kSingleCallsInFlight = 128;
constexpr int kBatchesInFlight = 8;
constexpr uint64_t kBlobsPerCall = 100;
constexpr uint64_t kKeysPerCall = 1000;
constexpr uint64_t kHotKeys = 10'000;
constexpr uint64_t kTrees = 100;
constexpr uint64_t kTreeFiles = 1000;
constexpr size_t kPageBytes = 4096;

uint64_t RandomBelow(uint64_t limit) {
  static std::mt19937_64 random{std::random_device()()};
  return random() % limit;
}

// All of one size, so that an answer's length tells how many digests it has.
std::string TinyBlob(uint64_t number) {
  return absl::StrCat("output ", absl::Dec(number, absl::kZeroPad20));
}

// 4 KiB that don't compress.
std::string PageBlob(uint64_t number) {
  std::array<uint64_t, kPageBytes / 8> words;
  for (size_t i = 0; i < words.size(); ++i) {
    const uint64_t mixed = (number + (i << 40)) * 0x9e3779b97f4a7c15;
    words[i] = (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9;
  }
  return {reinterpret_cast<const char*>(words.data()), kPageBytes};
}

uint64_t PageCount(const Target& target) {
  return target.options().entries / 20;
}

void Name(absl::string_view content, reapi::Digest* digest) {
  ToProto(Digest::Of(content), digest);
}

std::string Tree(const Target& target, uint64_t number) {
  reapi::Tree tree;
  for (uint64_t i = 0; i < kTreeFiles; ++i) {
    reapi::FileNode& file = *tree.mutable_root()->add_files();
    file.set_name(absl::StrCat("part-", absl::Dec(i, absl::kZeroPad4)));
    Name(TinyBlob((number * kTreeFiles + i) % target.options().entries),
         file.mutable_digest());
  }
  return tree.SerializeAsString();
}

std::string AskFor(const char* kind, uint64_t number) {
  reapi::GetActionResultRequest request;
  Name(absl::StrCat(kind, number), request.mutable_action_digest());
  return request.SerializeAsString();
}

void Ignore(const grpc::ByteBuffer& /*answer*/) {}

uint64_t Write(const Target& target, uint64_t calls, uint64_t per_call,
               absl::FunctionRef<std::string(uint64_t)> blob,
               double seconds = 1e6) {
  const auto request = [&](uint64_t call) {
    reapi::BatchUpdateBlobsRequest batch;
    for (uint64_t i = 0; i < per_call; ++i) {
      auto& item = *batch.add_requests();
      item.set_data(blob(call * per_call + i));
      Name(item.data(), item.mutable_digest());
    }
    return batch.SerializeAsString();
  };
  const auto check = [&](const grpc::ByteBuffer& answer) {
    reapi::BatchUpdateBlobsResponse batch;
    Require(batch.ParseFromString(ToString(answer)) &&
                std::cmp_equal(batch.responses_size(), per_call),
            "an answer for each blob");
    for (const auto& item : batch.responses()) {
      Require(item.status().code() == 0, "every blob to be stored");
    }
  };
  // A server that syncs each blob of a batch in turn needs many batches.
  return per_call * target.Make({kWrite, 4 * kBatchesInFlight, request, check},
                                calls, seconds);
}

void Update(const Target& target, const char* kind, uint64_t count,
            absl::FunctionRef<void(uint64_t, reapi::ActionResult&)> describe) {
  const auto request = [&](uint64_t number) {
    reapi::UpdateActionResultRequest update;
    Name(absl::StrCat(kind, number), update.mutable_action_digest());
    describe(number, *update.mutable_action_result());
    return update.SerializeAsString();
  };
  target.Make({kUpdate, kSingleCallsInFlight, request, Ignore}, count);
}

uint64_t Get(const Target& target, const char* kind, uint64_t calls,
             absl::FunctionRef<uint64_t(uint64_t)> pick, double seconds = 1e6) {
  const auto request = [&](uint64_t call) { return AskFor(kind, pick(call)); };
  const auto check = [](const grpc::ByteBuffer& answer) {
    Require(answer.Length() > 2 * Hash::kSizeBytes, "a result with outputs");
  };
  return target.Make({kGet, kSingleCallsInFlight, request, check}, calls,
                     seconds);
}

Json GetAtRandom(const Target& target, const char* kind, uint64_t count) {
  return target.Measure([&] {
    return Get(
        target, kind, kEndless, [&](uint64_t) { return RandomBelow(count); },
        target.options().seconds);
  });
}

// Encoded fields for requests that list digests, which are then quick to make.
// Such a list is field 2 of each of them.
class DigestFields {
 public:
  DigestFields(uint64_t count,
               absl::FunctionRef<std::string(uint64_t)> content) {
    reapi::FindMissingBlobsRequest one;
    reapi::Digest* digest = one.add_blob_digests();
    for (uint64_t i = 0; i < count; ++i) {
      Name(content(i), digest);
      one.AppendToString(&fields_);
    }
    field_bytes_ = fields_.size() / count;
  }

  size_t field_bytes() const { return field_bytes_; }
  void Append(uint64_t number, std::string& request) const {
    request.append(fields_, number * field_bytes_, field_bytes_);
  }

 private:
  std::string fields_;
  size_t field_bytes_;
};

// Among `keys` blobs that are there and as many that aren't. No call names one
// twice. With kEndless the choice is random; otherwise it is each in turn.
Json FindMissing(const Target& target, uint64_t keys, uint64_t calls) {
  constexpr uint64_t kHalf = kKeysPerCall / 2;
  const DigestFields present(keys, TinyBlob);
  const DigestFields absent(keys, [](uint64_t i) { return TinyBlob(~i); });
  const uint64_t stride = keys / kHalf;
  const auto request = [&](uint64_t call) {
    std::string encoded;
    encoded.reserve(kKeysPerCall * present.field_bytes());
    for (uint64_t i = 0; i < kHalf; ++i) {
      const uint64_t key =
          i * stride + (calls == kEndless ? RandomBelow(stride) : call);
      present.Append(key, encoded);
      absent.Append(key, encoded);
    }
    return encoded;
  };
  const auto check = [&](const grpc::ByteBuffer& answer) {
    Require(answer.Length() == kHalf * absent.field_bytes(), "half missing");
  };
  return target.Measure([&] {
    return kKeysPerCall *
           target.Make({kFind, kBatchesInFlight, request, check}, calls,
                       calls == kEndless ? target.options().seconds : 1e6);
  });
}

Json Read(const Target& target, uint64_t calls) {
  const DigestFields pages(PageCount(target), PageBlob);
  const uint64_t stride = PageCount(target) / kBlobsPerCall;
  const auto request = [&](uint64_t call) {
    std::string encoded;
    for (uint64_t i = 0; i < kBlobsPerCall; ++i) {
      pages.Append(
          i * stride + (calls == kEndless ? RandomBelow(stride) : call),
          encoded);
    }
    return encoded;
  };
  const auto check = [](const grpc::ByteBuffer& answer) {
    Require(
        answer.Length() > kBlobsPerCall * (kPageBytes + 2 * Hash::kSizeBytes),
        "every blob");
  };
  return target.Measure([&] {
    return kBlobsPerCall *
           target.Make({kRead, kBatchesInFlight, request, check}, calls,
                       calls == kEndless ? target.options().seconds : 1e6);
  });
}

}  // namespace

Json FillPages(const Target& target) {
  const uint64_t calls = PageCount(target) / kBlobsPerCall;
  return target.Measure([&] {
    Write(target, calls, kBlobsPerCall, PageBlob);
    // A server may drop blobs that no action names.
    Update(target, "pages", calls, [](uint64_t call, auto& result) {
      for (uint64_t i = 0; i < kBlobsPerCall; ++i) {
        reapi::OutputFile& file = *result.add_output_files();
        file.set_path(absl::StrCat(i));
        Name(PageBlob(call * kBlobsPerCall + i), file.mutable_digest());
      }
    });
    return PageCount(target);
  });
}

Json Fill(const Target& target) {
  const uint64_t entries = target.options().entries;
  return target.Measure([&] {
    Write(target, entries / kBlobsPerCall, kBlobsPerCall, TinyBlob);
    Write(target, kTrees, 1, [&](uint64_t i) { return Tree(target, i); });
    Update(target, "tree", kTrees, [&](uint64_t i, auto& result) {
      reapi::OutputDirectory& directory = *result.add_output_directories();
      directory.set_path("parts");
      Name(Tree(target, i), directory.mutable_tree_digest());
    });
    Update(target, "action", entries, [&](uint64_t i, auto& result) {
      for (const char* path : {"aln.bam", "aln.bam.bai", "log.txt"}) {
        reapi::OutputFile& file = *result.add_output_files();
        file.set_path(path);
        Name(TinyBlob((3 * i + result.output_files_size()) % entries),
             file.mutable_digest());
      }
    });
    return entries;
  });
}

Json Warm(const Target& target) {
  const uint64_t entries = target.options().entries;
  Get(target, "action", entries, std::identity());
  Get(target, "tree", kTrees, std::identity());
  // A server may keep only what is read again.
  for (int pass = 0; pass < 2; ++pass)
    Read(target, PageCount(target) / kBlobsPerCall);
  return FindMissing(target, entries, 2 * entries / kKeysPerCall);
}

Json GetActions(const Target& target) {
  return GetAtRandom(target, "action", target.options().entries);
}

Json GetTreeActions(const Target& target) {
  return GetAtRandom(target, "tree", kTrees);
}

Json FindMissingHot(const Target& target) {
  return FindMissing(target, kHotKeys / 2, kEndless);
}

Json FindMissingRandom(const Target& target) {
  return FindMissing(target, target.options().entries, kEndless);
}

Json ReadSmall(const Target& target) { return Read(target, kEndless); }

Json WriteSmall(const Target& target) {
  const uint64_t first = RandomBelow(kEndless);
  return target.Measure([&] {
    return Write(
        target, kEndless, kBlobsPerCall,
        [&](uint64_t i) { return PageBlob(first + i); },
        target.options().seconds);
  });
}

Json AwaitHit(const Target& target) {
  reapi::ActionCache::Stub stub(target.channel());
  reapi::GetActionResultRequest request;
  request.ParseFromString(AskFor("action", 0));
  grpc::ClientContext context;
  target.Prepare(context);
  context.set_wait_for_ready(true);
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Hours(1)));
  reapi::ActionResult result;
  Must(FromGrpc(stub.GetActionResult(&context, request, &result)));
  return {{"operations", 1}};
}

}  // namespace hasrun::load
