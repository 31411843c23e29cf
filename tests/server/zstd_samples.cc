#include "tests/server/zstd_samples.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include "absl/strings/str_cat.h"

namespace hasrun {

std::string Csv(std::mt19937_64& random, size_t size_bytes) {
  std::string text;
  while (text.size() < size_bytes) {
    absl::StrAppend(&text, "2024-03-", 10 + random() % 20,
                    ",north-station,thermometer,", random() % 100'000, ".",
                    random() % 100, ",passed\n");
  }
  text.resize(size_bytes);
  return text;
}

std::string Frame(absl::string_view plain, FrameStyle style) {
  ZSTD_CCtx* context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, style.checksum ? 1 : 0);
  ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, style.window_log);
  std::string frame(ZSTD_compressBound(plain.size()), '\0');
  ZSTD_inBuffer in{plain.data(), plain.size(), 0};
  ZSTD_outBuffer out{frame.data(), frame.size(), 0};
  ZSTD_compressStream2(context, &out, &in, ZSTD_e_continue);
  EXPECT_EQ(ZSTD_compressStream2(context, &out, &in, ZSTD_e_end), 0U);
  ZSTD_freeCCtx(context);
  frame.resize(out.pos);
  return frame;
}

std::string Unframe(absl::string_view frames) {
  ZSTD_DCtx* context = ZSTD_createDCtx();
  std::string plain;
  std::string buffer(ZSTD_DStreamOutSize(), '\0');
  ZSTD_inBuffer in{frames.data(), frames.size(), 0};
  size_t wanted = 1;
  while (in.pos < in.size && ZSTD_isError(wanted) == 0) {
    ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
    wanted = ZSTD_decompressStream(context, &out, &in);
    plain.append(buffer, 0, out.pos);
  }
  EXPECT_EQ(wanted, 0U) << ZSTD_getErrorName(wanted);
  ZSTD_freeDCtx(context);
  return plain;
}

}  // namespace hasrun
