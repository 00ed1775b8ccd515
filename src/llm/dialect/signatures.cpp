#include "llm/dialect/signatures.h"

#include <fmt/format.h>

#include "base/base64.h"
#include "base/json_span.h"
#include "base/text.h"
#include "base/value.h"

namespace tokenpace::llm {

std::string wrapped(const Signature& signature) {
  return to_base64(fmt::format("tokenpace {} {}{}", name_of(signature.signer),
                               static_cast<char>(signature.on), signature.text));
}

std::optional<Signature> unwrapped(std::string_view text) {
  constexpr std::size_t start = std::string_view("tokenpace ").size();
  const std::string plain = from_base64(text).value_or("");
  const std::size_t space = plain.find(' ', start);
  if (space == std::string::npos || space + 2 > plain.size()) return std::nullopt;
  const auto signer = enum_named<Api>(std::string_view(plain).substr(start, space - start));
  const std::string_view rest = std::string_view(plain).substr(space + 2);
  // It goes into a request as it is, so it must be the inside of one string.
  const std::string object = fmt::format(R"({{"s":"{}"}})", rest);
  const JsonObject checked = scan_object(object);
  if (!signer || !contains("trc", plain.substr(space + 1, 1)) || checked["s"].escaped() != rest ||
      printable(rest) != rest)
    return std::nullopt;
  return Signature{*signer, static_cast<Signature::On>(plain[space + 1]), std::string(rest)};
}

}  // namespace tokenpace::llm
