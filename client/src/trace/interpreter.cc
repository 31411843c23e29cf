#include "client/src/trace/interpreter.h"

#include <elf.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "absl/strings/strip.h"
#include "common/files.h"

namespace hasrun {
namespace {

std::string ReadRange(int fd, uint64_t offset, size_t size_bytes) {
  std::string bytes(size_bytes, '\0');
  bytes.resize(ReadAt(fd, offset, absl::MakeSpan(bytes)).value_or(0));
  return bytes;
}

std::string LoaderOf(int fd, absl::string_view start) {
  Elf64_Ehdr header;
  if (start.size() < sizeof header) return "";
  std::memcpy(&header, start.data(), sizeof header);
  const std::string table =
      ReadRange(fd, header.e_phoff, sizeof(Elf64_Phdr) * header.e_phnum);
  for (size_t at = 0; at + sizeof(Elf64_Phdr) <= table.size();
       at += sizeof(Elf64_Phdr)) {
    Elf64_Phdr segment;
    std::memcpy(&segment, &table[at], sizeof segment);
    if (segment.p_type != PT_INTERP) continue;
    const std::string loader = ReadRange(
        fd, segment.p_offset, std::min<size_t>(segment.p_filesz, PATH_MAX));
    return loader.substr(0, loader.find('\0'));
  }
  return "";
}

}  // namespace

std::string InterpreterOf(const std::string& path) {
  // As much as the kernel looks at.
  constexpr size_t kStartBytes = 256;
  const absl::StatusOr<Descriptor> file = Open(path, O_RDONLY | O_NONBLOCK);
  if (!file.ok()) return "";
  const std::string start = ReadRange(file->get(), 0, kStartBytes);
  if (start.starts_with(ELFMAG)) return LoaderOf(file->get(), start);
  absl::string_view line = start;
  if (!absl::ConsumePrefix(&line, "#!")) return "";
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return std::string(
      line.substr(0, line.find_first_of(absl::string_view(" \t\n\0", 4))));
}

}  // namespace hasrun
