#ifndef HASRUN_TESTS_SERVER_BYTE_STREAM_FIXTURE_H_
#define HASRUN_TESTS_SERVER_BYTE_STREAM_FIXTURE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "google/bytestream/bytestream.pb.h"
#include "tests/server/daemon_fixture.h"
#include "tests/server/zstd_samples.h"

namespace hasrun {

// A client of the Remote Execution API's streams.
class ByteStreamFixture : public DaemonFixture {
 protected:
  using WriteRequest = google::bytestream::WriteRequest;

  static std::string Plain(const std::string& blob) {
    return "blobs/" + Digest::Of(blob).ToString();
  }
  static std::string Zstd(const std::string& blob) {
    return "compressed-blobs/zstd/" + Digest::Of(blob).ToString();
  }
  static std::string Up(const std::string& name) { return "uploads/u/" + name; }

  struct Sending {
    int64_t offset = 0;
    bool finish = true;
    size_t message_bytes = limits::kChunkBytes;
  };

  static std::vector<WriteRequest> Messages(const std::string& name,
                                            absl::string_view data,
                                            Sending how) {
    std::vector<WriteRequest> messages;
    do {
      WriteRequest& message = messages.emplace_back();
      message.set_write_offset(how.offset);
      message.set_data(std::string(data.substr(0, how.message_bytes)));
      data.remove_prefix(message.data().size());
      how.offset += std::ssize(message.data());
    } while (!data.empty());
    messages.front().set_resource_name(name);
    messages.back().set_finish_write(how.finish);
    return messages;
  }

  // All three return the committed size.
  absl::StatusOr<int64_t> Send(const std::vector<WriteRequest>& messages) {
    std::vector<std::string> encoded;
    encoded.reserve(messages.size());
    for (const auto& message : messages) {
      encoded.push_back(message.SerializeAsString());
    }
    ASSIGN_OR_RETURN(const auto answer,
                     Exchange(channel_, kService + "Write", encoded));
    google::bytestream::WriteResponse response;
    EXPECT_TRUE(response.ParseFromString(answer.at(0)));
    return response.committed_size();
  }
  absl::StatusOr<int64_t> Write(const std::string& name, absl::string_view data,
                                Sending how) {
    return Send(Messages(name, data, how));
  }
  absl::StatusOr<int64_t> Write(const std::string& name,
                                absl::string_view data) {
    return Write(name, data, {});
  }

  google::bytestream::QueryWriteStatusResponse Query(const std::string& name) {
    google::bytestream::QueryWriteStatusRequest request;
    request.set_resource_name(name);
    return Call<google::bytestream::QueryWriteStatusResponse>(
               kService + "QueryWriteStatus", request)
        .value();
  }

  absl::StatusOr<std::string> Read(const std::string& name, int64_t offset = 0,
                                   int64_t limit = 0) {
    google::bytestream::ReadRequest request;
    request.set_resource_name(name);
    request.set_read_offset(offset);
    request.set_read_limit(limit);
    ASSIGN_OR_RETURN(
        const auto answer,
        Exchange(channel_, kService + "Read", {request.SerializeAsString()}));
    std::string data;
    for (const std::string& bytes : answer) {
      google::bytestream::ReadResponse response;
      EXPECT_TRUE(response.ParseFromString(bytes));
      data += response.data();
    }
    return data;
  }

  // Empty if there is none.
  std::string FileOf(const std::string& blob) const {
    const std::string hash = Hash::Of(blob).ToString();
    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             scratch_ / "data/blobs")) {
      if (entry.path().filename().string().starts_with(hash)) {
        return entry.path();
      }
    }
    return "";
  }
  size_t StoredBytes(const std::string& blob) const {
    return std::filesystem::file_size(FileOf(blob));
  }

  void StartOnTcp(Compression compression = Compression::kAuto) {
    Start({.listen = {"127.0.0.1:0"}, .insecure = true},
          {.compression = compression});
  }

  static inline const std::string kService = "/google.bytestream.ByteStream/";
  std::mt19937_64 random_ = SeededRandom();
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_SERVER_BYTE_STREAM_FIXTURE_H_
