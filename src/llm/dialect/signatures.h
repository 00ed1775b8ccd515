#pragma once

// Wraps a provider's signature for a client of another API, which sends it back unread. It can then
// go to that provider again, and to no other.

#include <optional>
#include <string>
#include <string_view>

#include "model/api.h"

namespace tokenpace::llm {

struct Signature {
  enum class On : char { thinking = 't', redacted_thinking = 'r', call = 'c' };

  Api signer = Api::openai_chat;
  On on = On::thinking;
  std::string text;  // JSON-escaped; empty where the provider signs nothing
};

// They are base64, since Gemini's SDKs decode one and encode it again.
constexpr std::string_view wrapped_signature_start = "dG9rZW5wYWNl";  // "tokenpace"
inline bool is_wrapped_signature(std::string_view text) {
  return text.starts_with(wrapped_signature_start);
}

std::string wrapped(const Signature& signature);
std::optional<Signature> unwrapped(std::string_view text);  // nothing where it is damaged

}  // namespace tokenpace::llm
