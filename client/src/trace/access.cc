#include "client/src/trace/access.h"

#include <dirent.h>
#include <fcntl.h>

#include <cstring>
#include <utility>

#include "client/src/base/paths.h"
#include "common/directory_entries.h"
#include "common/status.h"

namespace hasrun {
namespace {

void AppendStamp(const Stamp& stamp, std::string& out) {
  out.append(reinterpret_cast<const char*>(&stamp), sizeof stamp);
}

absl::Status ReadStamp(Decoder& decoder, Stamp& stamp) {
  ASSIGN_OR_RETURN(const absl::string_view bytes,
                   decoder.ReadBytes(sizeof stamp));
  std::memcpy(&stamp, bytes.data(), sizeof stamp);
  return absl::OkStatus();
}

absl::Status ReadText(Decoder& decoder, std::string& text) {
  ASSIGN_OR_RETURN(const absl::string_view bytes, decoder.ReadString());
  text = std::string(bytes);
  return absl::OkStatus();
}

char TypeLetter(const DirectoryEntry& entry, const std::string& directory) {
  unsigned type = entry.type;
  if (type == DT_UNKNOWN) {
    type = IFTODT(StampOf(JoinPath(directory, entry.name), Links::kKeep)
                      .value_or(Stamp())
                      .mode);
  }
  if (type == DT_REG) return 'f';
  if (type == DT_DIR) return 'd';
  return type == DT_LNK ? 'l' : 'o';
}

}  // namespace

uint32_t WriteFlagsOf(uint64_t open_flags) {
  const bool creates = (open_flags & O_CREAT) != 0;
  const bool exclusive = creates && (open_flags & O_EXCL) != 0;
  uint32_t flags = 0;
  if ((open_flags & O_TRUNC) != 0 || exclusive) flags |= Access::kTruncates;
  if ((open_flags & O_ACCMODE) != O_WRONLY) flags |= Access::kReadable;
  if (exclusive || !creates) flags |= Access::kProbes;
  return flags;
}

void AppendAccess(const Access& access, std::string& out) {
  out.push_back(static_cast<char>(access.op));
  AppendUint32(access.flags, out);
  AppendUint64(access.sequence, out);
  AppendStamp(access.before, out);
  for (const std::string* text :
       {&access.path, &access.real, &access.detail, &access.base}) {
    AppendString(*text, out);
  }
  AppendUint32(access.waypoints.size(), out);
  for (const Waypoint& waypoint : access.waypoints) {
    AppendString(waypoint.path, out);
    AppendStamp(waypoint.stamp, out);
  }
}

absl::StatusOr<Access> ReadAccess(Decoder& decoder) {
  ASSIGN_OR_RETURN(const char op, decoder.ReadByte());
  Access access{static_cast<Access::Op>(op)};
  ASSIGN_OR_RETURN(access.flags, decoder.ReadUint32());
  ASSIGN_OR_RETURN(access.sequence, decoder.ReadUint64());
  RETURN_IF_ERROR(ReadStamp(decoder, access.before));
  for (std::string* text :
       {&access.path, &access.real, &access.detail, &access.base}) {
    RETURN_IF_ERROR(ReadText(decoder, *text));
  }
  ASSIGN_OR_RETURN(const uint32_t count, decoder.ReadUint32());
  for (uint32_t i = 0; i < count; ++i) {
    Waypoint& waypoint = access.waypoints.emplace_back();
    RETURN_IF_ERROR(ReadText(decoder, waypoint.path));
    RETURN_IF_ERROR(ReadStamp(decoder, waypoint.stamp));
  }
  return access;
}

absl::StatusOr<std::string> ReadListing(const std::string& directory) {
  const auto entries = ReadDirectory(directory);
  // A step may well go on without such a directory, but not as if it were
  // empty. No real name has a slash.
  if (absl::IsPermissionDenied(entries.status()))
    return std::string("o/closed") + '\0';
  RETURN_IF_ERROR(entries.status());
  std::string listing;
  for (const DirectoryEntry& entry : *entries) {
    listing.append(1, TypeLetter(entry, directory))
        .append(entry.name)
        .push_back('\0');
  }
  return listing;
}

}  // namespace hasrun
