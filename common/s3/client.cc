#include "common/s3/client.h"

#include <algorithm>
#include <cstring>
#include <pugixml.hpp>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/hasher.h"
#include "common/limits.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr size_t kPartsAtOnce = 8;
constexpr uint64_t kMostParts = 10'000;

uint64_t PartsOf(uint64_t size_bytes, uint64_t part_bytes) {
  return (size_bytes + part_bytes - 1) / part_bytes;
}

std::string Unquoted(absl::string_view etag) {
  return std::string(absl::StripSuffix(absl::StripPrefix(etag, "\""), "\""));
}

absl::Status Unlike(const S3Address& address, absl::string_view what) {
  return FailedPrecondition(Quote(address.ToString()), ": the store's answer ",
                            what, "; is the endpoint an S3 store's?");
}

// The text of a child of the answer's root.
std::string FieldOf(const S3Response& response, const char* name) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  return document.document_element().child_value(name);
}

absl::StatusOr<S3Object> ObjectOf(const S3Address& address,
                                  S3Response& response, uint64_t size_bytes) {
  S3Object object{address, Unquoted(FieldOf(response, "ETag")),
                  response.headers["x-amz-version-id"], size_bytes};
  if (object.etag.empty()) object.etag = Unquoted(response.headers["etag"]);
  if (object.etag.empty()) return Unlike(address, "has no ETag");
  if (object.version_id == "null") object.version_id.clear();
  return object;
}

void SetBody(std::string body, S3Request& request) {
  request.size_bytes = body.size();
  request.headers["x-amz-content-sha256"] = Hash::Of(body).ToString();
  request.source = [body = std::move(body)](uint64_t offset,
                                            absl::Span<char> buffer) {
    std::memcpy(buffer.data(), body.data() + offset, buffer.size());
    return absl::OkStatus();
  };
}

// Zero unless both times can be read.
absl::Duration AgeOf(const char* time, S3Response& response) {
  absl::Time then;
  absl::Time now;
  return absl::ParseTime(absl::RFC3339_full, time, &then, nullptr) &&
                 absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT",
                                 response.headers["date"], &now, nullptr)
             ? now - then
             : absl::ZeroDuration();
}

S3Request CompletionOf(const S3Upload& upload,
                       const std::vector<std::string>& etags) {
  std::string body = "<CompleteMultipartUpload>";
  for (size_t part = 0; part < etags.size(); ++part) {
    absl::StrAppend(
        &body, "<Part><PartNumber>", part + 1, "</PartNumber><ETag>",
        absl::StrReplaceAll(etags[part], {{"&", "&amp;"}, {"<", "&lt;"}}),
        "</ETag></Part>");
  }
  S3Request request{"POST", upload.address, {{"uploadId", upload.id}}};
  SetBody(body + "</CompleteMultipartUpload>", request);
  return request;
}

absl::Status UnlessAbsent(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

// Hashes parts in order, on the thread of whichever one fills a gap.
class OrderedHasher {
 public:
  OrderedHasher(uint64_t size_bytes, const ByteSource& readback)
      : size_bytes_(size_bytes),
        readback_(readback),
        arrived_(PartsOf(size_bytes, S3Client::kPartBytes) + 1) {}

  absl::Status Arrived(size_t part) {
    {
      const absl::MutexLock lock(&mutex_);
      arrived_[part] = true;
      if (part != next_) return absl::OkStatus();
    }
    std::string buffer(std::min<uint64_t>(256 * limits::kKiB, size_bytes_), 0);
    while (true) {
      const uint64_t end =
          std::min(size_bytes_, (part + 1) * S3Client::kPartBytes);
      while (hasher_.size_bytes() < end) {
        const size_t count =
            std::min<uint64_t>(buffer.size(), end - hasher_.size_bytes());
        RETURN_IF_ERROR(
            readback_(hasher_.size_bytes(), {buffer.data(), count}));
        hasher_.Update({buffer.data(), count});
      }
      const absl::MutexLock lock(&mutex_);
      next_ = ++part;
      if (!arrived_[part]) return absl::OkStatus();
    }
  }

  Digest Finish() const { return hasher_.Finish(); }

 private:
  const uint64_t size_bytes_;
  const ByteSource& readback_;
  // Only for the thread that has the part `next_`.
  Hasher hasher_;
  absl::Mutex mutex_;
  std::vector<bool> arrived_ ABSL_GUARDED_BY(mutex_);
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

absl::StatusOr<std::optional<S3Object>> S3Client::Head(
    const S3Address& address) {
  absl::StatusOr<S3Response> response = Send({"HEAD", address});
  if (absl::IsNotFound(response.status())) return std::nullopt;
  RETURN_IF_ERROR(response.status());
  uint64_t size_bytes = 0;
  if (!absl::SimpleAtoi(response->headers["content-length"], &size_bytes)) {
    return Unlike(address, "has no size");
  }
  ASSIGN_OR_RETURN(S3Object object, ObjectOf(address, *response, size_bytes));
  return object;
}

absl::Status S3Client::CheckBucket(const std::string& bucket) {
  if (!absl::IsNotFound(Send({"HEAD", {bucket}}).status())) {
    return absl::OkStatus();
  }
  return FailedPrecondition("there is no bucket ", Quote(bucket),
                            "; check its name and AWS_ENDPOINT_URL");
}

absl::Status S3Client::List(const S3Address& prefix,
                            absl::FunctionRef<absl::Status(S3Object)> visit) {
  return ListWithAges(prefix, [&](S3Object object, absl::Duration) {
    return visit(std::move(object));
  });
}

absl::Status S3Client::ListWithAges(
    const S3Address& prefix,
    absl::FunctionRef<absl::Status(S3Object, absl::Duration)> visit) {
  S3Request request{
      "GET",
      {prefix.bucket},
      {{"encoding-type", "url"}, {"list-type", "2"}, {"prefix", prefix.key}}};
  while (true) {
    ASSIGN_OR_RETURN(S3Response response, Send(request));
    pugi::xml_document document;
    const bool parsed =
        document.load_buffer(response.body.data(), response.body.size());
    const pugi::xml_node page = document.child("ListBucketResult");
    if (!parsed || !page) return Unlike(prefix, "is no listing");
    const bool encoded = page.child_value("EncodingType") == std::string("url");
    for (const pugi::xml_node item : page.children("Contents")) {
      const char* key = item.child_value("Key");
      S3Object object{{prefix.bucket, encoded ? UrlDecode(key) : key},
                      Unquoted(item.child_value("ETag"))};
      if (!absl::SimpleAtoi(item.child_value("Size"), &object.size_bytes) ||
          (object.etag.empty() && object.size_bytes > 0) ||
          !absl::StartsWith(object.address.key, prefix.key)) {
        return Unlike(prefix, "lists a malformed object");
      }
      RETURN_IF_ERROR(visit(std::move(object),
                            AgeOf(item.child_value("LastModified"), response)));
    }
    if (!page.child("IsTruncated").text().as_bool()) return absl::OkStatus();
    const std::string token = page.child_value("NextContinuationToken");
    if (std::exchange(request.query["continuation-token"], token) == token) {
      return Unlike(prefix, "leads to no next page");
    }
  }
}

absl::Status S3Client::ListUploads(
    const S3Address& prefix,
    absl::FunctionRef<absl::Status(S3Upload, absl::Duration)> visit) {
  // MinIO would take a prefix for a whole key.
  S3Request request{"GET", {prefix.bucket}, {{"uploads", ""}}};
  while (true) {
    ASSIGN_OR_RETURN(S3Response response, Send(request));
    pugi::xml_document document;
    const bool parsed =
        document.load_buffer(response.body.data(), response.body.size());
    const pugi::xml_node page = document.child("ListMultipartUploadsResult");
    if (!parsed || !page) return Unlike(prefix, "is no listing");
    for (const pugi::xml_node item : page.children("Upload")) {
      S3Upload upload{{prefix.bucket, item.child_value("Key")},
                      item.child_value("UploadId")};
      if (upload.id.empty() ||
          !absl::StartsWith(upload.address.key, prefix.key))
        continue;
      RETURN_IF_ERROR(visit(std::move(upload),
                            AgeOf(item.child_value("Initiated"), response)));
    }
    if (!page.child("IsTruncated").text().as_bool()) return absl::OkStatus();
    const HttpFields asked = request.query;
    request.query["key-marker"] = page.child_value("NextKeyMarker");
    request.query["upload-id-marker"] = page.child_value("NextUploadIdMarker");
    if (request.query == asked) return Unlike(prefix, "leads to no next page");
  }
}

absl::StatusOr<S3Response> S3Client::SendForRange(S3Request request,
                                                  uint64_t offset,
                                                  uint64_t length,
                                                  const ByteSink& sink,
                                                  uint64_t& received_bytes) {
  request.headers["range"] =
      absl::StrCat("bytes=", offset, "-", offset + length - 1);
  // libcurl hands over 16 KiB at a time, which would make for slow writes.
  constexpr size_t kGatheredBytes = 256 * limits::kKiB;
  std::string gathered;
  request.sink = [&](uint64_t at, absl::string_view bytes) {
    if (at == 0) gathered.clear();
    received_bytes = at + bytes.size();
    if (received_bytes > length)
      return FailedPrecondition("ranges are ignored");
    gathered.append(bytes.data(), bytes.size());
    if (gathered.size() < kGatheredBytes && received_bytes < length) {
      return absl::OkStatus();
    }
    absl::Status taken =
        sink(offset + received_bytes - gathered.size(), gathered);
    gathered.clear();
    return taken;
  };
  ASSIGN_OR_RETURN(S3Response response, Send(request));
  if (!gathered.empty())
    RETURN_IF_ERROR(sink(offset + received_bytes - gathered.size(), gathered));
  return response;
}

absl::StatusOr<uint64_t> S3Client::ReadRange(const S3Address& address,
                                             uint64_t offset, uint64_t length,
                                             const ByteSink& sink) {
  uint64_t received_bytes = 0;
  ASSIGN_OR_RETURN(
      S3Response response,
      SendForRange({"GET", address}, offset, length, sink, received_bytes));
  const std::string& range = response.headers["content-range"];
  // A range that covers the object may be answered as if none had been asked.
  uint64_t size_bytes = received_bytes;
  if ((range.empty() ? offset > 0
                     : !absl::SimpleAtoi(range.substr(range.find('/') + 1),
                                         &size_bytes)) ||
      offset + received_bytes != std::min(offset + length, size_bytes)) {
    return Unlike(address, "is not the range that was asked for");
  }
  return size_bytes;
}

absl::Status S3Client::Read(const S3Object& object, uint64_t offset,
                            uint64_t length, const ByteSink& sink) {
  if (length == 0) return absl::OkStatus();
  absl::Status changed = absl::AbortedError(
      absl::StrCat(Quote(object.address.ToString()), ": it has just changed"));
  uint64_t received_bytes = 0;
  absl::StatusOr<S3Response> response =
      SendForRange({"GET",
                    object.address,
                    {},
                    {{"if-match", absl::StrCat("\"", object.etag, "\"")}}},
                   offset, length, sink, received_bytes);
  if (absl::IsNotFound(response.status()) ||
      absl::IsOutOfRange(response.status()))
    return changed;
  RETURN_IF_ERROR(response.status());
  // Not every store heeds the condition.
  return received_bytes == length &&
                 Unquoted(response->headers["etag"]) == object.etag
             ? absl::OkStatus()
             : changed;
}

absl::StatusOr<Digest> S3Client::Download(const S3Object& object,
                                          const ByteSink& sink,
                                          const ByteSource& readback) {
  OrderedHasher hasher(object.size_bytes, readback);
  RETURN_IF_ERROR(ParallelFor(
      PartsOf(object.size_bytes, kPartBytes), kPartsAtOnce, [&](size_t part) {
        const uint64_t offset = part * kPartBytes;
        RETURN_IF_ERROR(Read(object, offset,
                             std::min(kPartBytes, object.size_bytes - offset),
                             sink));
        return hasher.Arrived(part);
      }));
  return hasher.Finish();
}

absl::StatusOr<S3Object> S3Client::Upload(const S3Address& address,
                                          const Digest& digest,
                                          const ByteSource& source,
                                          const std::string& replaced_etag) {
  const uint64_t size_bytes = digest.size_bytes();
  if (size_bytes <= kPartBytes) {
    ASSIGN_OR_RETURN(
        S3Response response,
        SendIfUnchanged({"PUT",
                         address,
                         {},
                         {{"x-amz-content-sha256", digest.hash().ToString()}},
                         source,
                         size_bytes},
                        replaced_etag));
    return ObjectOf(address, response, size_bytes);
  }
  ASSIGN_OR_RETURN(const S3Upload upload, BeginUpload(address));
  absl::StatusOr<S3Response> completed =
      UploadParts(upload, size_bytes, source, replaced_etag);
  if (completed.ok()) return ObjectOf(address, *completed, size_bytes);
  // Abandoned parts are billed.
  AbortUpload(upload).IgnoreError();
  return completed.status();
}

absl::StatusOr<S3Response> S3Client::UploadParts(
    const S3Upload& upload, uint64_t size_bytes, const ByteSource& source,
    const std::string& replaced_etag) {
  const uint64_t part_bytes =
      std::max(kPartBytes, PartsOf(size_bytes, kMostParts));
  std::vector<std::string> etags(PartsOf(size_bytes, part_bytes));
  RETURN_IF_ERROR(ParallelFor(etags.size(), kPartsAtOnce, [&](size_t part) {
    const uint64_t offset = part * part_bytes;
    ASSIGN_OR_RETURN(
        etags[part],
        PutPart(upload, part, std::min(part_bytes, size_bytes - offset),
                [&](uint64_t at, absl::Span<char> buffer) {
                  return source(offset + at, buffer);
                }));
    return absl::OkStatus();
  }));
  return SendIfUnchanged(CompletionOf(upload, etags), replaced_etag);
}

absl::Status S3Client::Put(const S3Address& address, uint64_t size_bytes,
                           const ByteSource& source) {
  return Send({"PUT", address, {}, {}, source, size_bytes}).status();
}

absl::Status S3Client::Delete(const S3Address& address) {
  return UnlessAbsent(Send({"DELETE", address}).status());
}

absl::StatusOr<S3Upload> S3Client::BeginUpload(const S3Address& address) {
  S3Request request{"POST", address, {{"uploads", ""}}};
  SetBody("", request);
  ASSIGN_OR_RETURN(const S3Response response, Send(request));
  S3Upload upload{address, FieldOf(response, "UploadId")};
  if (upload.id.empty()) return Unlike(address, "names no upload");
  return upload;
}

absl::StatusOr<std::string> S3Client::PutPart(const S3Upload& upload,
                                              size_t part, uint64_t size_bytes,
                                              const ByteSource& source) {
  ASSIGN_OR_RETURN(
      S3Response response,
      Send({"PUT",
            upload.address,
            {{"partNumber", absl::StrCat(part + 1)}, {"uploadId", upload.id}},
            {},
            source,
            size_bytes}));
  return response.headers["etag"];
}

absl::Status S3Client::CompleteUpload(const S3Upload& upload,
                                      const std::vector<std::string>& etags) {
  return Send(CompletionOf(upload, etags)).status();
}

absl::Status S3Client::AbortUpload(const S3Upload& upload) {
  return UnlessAbsent(Send({.method = "DELETE",
                            .address = upload.address,
                            .query = {{"uploadId", upload.id}},
                            .cleanup = true})
                          .status());
}

absl::StatusOr<std::string> S3Client::GetText(const S3Address& address) {
  ASSIGN_OR_RETURN(S3Response response, Send({"GET", address}));
  return std::move(response.body);
}

absl::Status S3Client::PutText(const S3Address& address, std::string text,
                               Existing existing) {
  S3Request request{"PUT", address};
  SetBody(std::move(text), request);
  return (existing == Existing::kKeep ? SendIfUnchanged(std::move(request), "")
                                      : Send(request))
      .status();
}

absl::StatusOr<S3Response> S3Client::Send(const S3Request& request) {
  absl::StatusOr<S3Response> response = http_.Send(request);
  RETURN_IF_ERROR(
      Annotate(response.status(), Quote(request.address.ToString())));
  return response;
}

absl::StatusOr<S3Response> S3Client::SendIfUnchanged(S3Request request,
                                                     const std::string& etag) {
  const char* condition = etag.empty() ? "if-none-match" : "if-match";
  request.headers[condition] =
      etag.empty() ? "*" : absl::StrCat("\"", etag, "\"");
  absl::StatusOr<S3Response> response = Send(request);
  if (!absl::IsUnimplemented(response.status())) return response;
  request.headers.erase(condition);
  return Send(request);
}

}  // namespace hasrun
