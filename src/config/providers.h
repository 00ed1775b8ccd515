#pragma once
// The built-in providers: each one's URL, API and key variable.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/url.h"
#include "model/api.h"

namespace tokenpace::config {

struct Provider {
  std::string_view name;
  std::string_view url;           // empty where each user has their own; {region} is filled in
  std::string_view url_variable;  // overrides it, as for the provider's own SDK
  std::string_view key_variable, other_key_variable;
  std::string_view key_header;  // where that is not the API's usual one
  Api api = Api::openai_chat;
  Quirks quirks{.ignore_eos = false, .cache_key = false};
  std::optional<std::int64_t> least_cached_prefix;
  std::string_view listed_as;  // its prefix in a LiteLLM price list, where that is not its name
  bool local = false;          // it needs no key, unless its URL is a public one
};

std::span<const Provider> providers();
const Provider* provider_named(std::string_view name);
// The provider whose own HTTPS host this is.
const Provider* provider_at(const Url& url);

}  // namespace tokenpace::config
