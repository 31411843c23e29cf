#include "server/rpc/audit.h"

#include <google/protobuf/text_format.h>

#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/text.h"

namespace hasrun {
namespace {

using google::protobuf::TextFormat;

// Shows fingerprints and digests as people know them.
class HashPrinter final : public TextFormat::FastFieldValuePrinter {
 public:
  void PrintBytes(const std::string& bytes,
                  TextFormat::BaseTextGenerator* out) const override {
    const absl::StatusOr<Hash> hash = Hash::FromBytes(bytes);
    if (hash.ok() && Printable(bytes) != bytes) {
      out->PrintString(hash->ToString());
    } else {
      PrintString(bytes, out);
    }
  }
};

std::string Summarise(const google::protobuf::Message& message,
                      size_t limit_bytes) {
  TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetHideUnknownFields(true);
  printer.SetDefaultFieldValuePrinter(new HashPrinter);
  std::string text;
  std::ignore = printer.PrintToString(message, &text);
  absl::StripTrailingAsciiWhitespace(&text);
  return text.size() <= limit_bytes ? text
                                    : text.substr(0, limit_bytes) + "...";
}

}  // namespace

AuditedAct::AuditedAct(const AuditLog& log, const char* method,
                       const Caller& caller, std::string peer,
                       const google::protobuf::Message& request)
    : log_(log),
      fields_{{"act", method},
              {"user", caller.user},
              {"token", caller.token ? caller.token->record().id() : ""},
              {"peer", std::move(peer)},
              {"namespace", caller.scope.home},
              {"request", Summarise(request, 8000)}} {
  log_.Record("admin act begun", fields_);
}

void AuditedAct::End(const absl::Status& status,
                     const google::protobuf::Message& response) {
  fields_.emplace_back("outcome", status.ToString());
  if (status.ok()) fields_.emplace_back("response", Summarise(response, 1000));
  log_.Record("admin act ended", fields_);
}

bool AuditedAct::Applies(absl::string_view method, Role needed) {
  return needed >= Role::kAdmin && !absl::StartsWith(method, "List") &&
         !absl::StartsWith(method, "Get");
}

}  // namespace hasrun
