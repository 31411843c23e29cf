// The fixture of the tests in blob_store_test.cc.
#ifndef HASRUN_TESTS_SERVER_BLOB_STORE_CONTRACT_H_
#define HASRUN_TESTS_SERVER_BLOB_STORE_CONTRACT_H_

#include <memory>
#include <string>
#include <vector>

#include "server/blobs/blob_store.h"
#include "tests/server/step.h"

namespace hasrun {

using BlobStoreFactory =
    absl::StatusOr<std::unique_ptr<BlobStore>> (*)(const std::string&);

class BlobStoreContract : public testing::TestWithParam<BlobStoreFactory> {
 protected:
  void SetUp() override {
    store_.reset();
    store_ = GetParam()(scratch_.path()).value();
  }

  CopyName Put(const std::string& bytes, uint64_t copy_id) {
    const CopyName name{Digest::Of(bytes), copy_id};
    const auto writer = store_->Create(name).value();
    EXPECT_OK(writer->Append(bytes.substr(0, 3)));
    EXPECT_OK(writer->Append(bytes.substr(3)));
    EXPECT_OK(writer->Commit());
    return name;
  }

  absl::StatusOr<std::string> Get(const CopyName& name, uint64_t offset = 0) {
    ASSIGN_OR_RETURN(const auto reader,
                     store_->Open(name, name.digest.size_bytes()));
    std::string bytes(name.digest.size_bytes() - offset, '\0');
    RETURN_IF_ERROR(reader->Read(offset, absl::MakeSpan(bytes)));
    return bytes;
  }

  std::vector<CopyName> List() {
    std::vector<CopyName> all;
    EXPECT_OK(store_->List([&](absl::Span<const CopyName> names) {
      all.insert(all.end(), names.begin(), names.end());
      return absl::OkStatus();
    }));
    return all;
  }

  ScratchDirectory scratch_;
  std::unique_ptr<BlobStore> store_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_BLOB_STORE_CONTRACT_H_
