#include "config/providers.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tokenpace::config {
namespace {

constexpr Quirks as_openai{.modern_cap = true, .ignore_eos = false, .cap_of_16 = true};

// Where the shortest cacheable prefix differs by model, this is the smallest.
constexpr std::array all{
    Provider{.name = "openai",
             .url = "https://api.openai.com/v1",
             .url_variable = "OPENAI_BASE_URL",
             .key_variable = "OPENAI_API_KEY",
             .quirks = as_openai,
             .least_cached_prefix = 1'024},
    Provider{.name = "azure",
             .url_variable = "AZURE_OPENAI_ENDPOINT",
             .key_variable = "AZURE_OPENAI_API_KEY",
             .key_header = "api-key",
             .quirks = as_openai,
             .least_cached_prefix = 1'024},
    Provider{.name = "anthropic",
             .url = "https://api.anthropic.com",
             .url_variable = "ANTHROPIC_BASE_URL",
             .key_variable = "ANTHROPIC_API_KEY",
             .api = Api::anthropic,
             .least_cached_prefix = 512},
    Provider{.name = "gemini",
             .url = "https://generativelanguage.googleapis.com",
             .url_variable = "GOOGLE_GEMINI_BASE_URL",
             .key_variable = "GOOGLE_API_KEY",
             .other_key_variable = "GEMINI_API_KEY",
             .api = Api::gemini,
             .least_cached_prefix = 2'048},
    Provider{.name = "groq",
             .url = "https://api.groq.com/openai/v1",
             .key_variable = "GROQ_API_KEY",
             .quirks = {.modern_cap = true, .ignore_eos = false, .cache_key = false}},
    Provider{.name = "cerebras",
             .url = "https://api.cerebras.ai/v1",
             .key_variable = "CEREBRAS_API_KEY",
             .quirks = {.modern_cap = true, .ignore_eos = false, .cache_key = false},
             .least_cached_prefix = 100},
    Provider{.name = "sambanova",
             .url = "https://api.sambanova.ai/v1",
             .key_variable = "SAMBANOVA_API_KEY"},
    Provider{.name = "together",
             .url = "https://api.together.xyz/v1",
             .key_variable = "TOGETHER_API_KEY",
             .listed_as = "together_ai"},
    Provider{.name = "fireworks",
             .url = "https://api.fireworks.ai/inference/v1",
             .key_variable = "FIREWORKS_API_KEY",
             .quirks = {},
             .listed_as = "fireworks_ai"},
    Provider{.name = "mistral",
             .url = "https://api.mistral.ai/v1",
             .key_variable = "MISTRAL_API_KEY",
             .quirks = {.ignore_eos = false, .include_usage = false}},
    Provider{.name = "deepseek",
             .url = "https://api.deepseek.com/v1",
             .key_variable = "DEEPSEEK_API_KEY"},
    Provider{.name = "openrouter",
             .url = "https://openrouter.ai/api/v1",
             .key_variable = "OPENROUTER_API_KEY"},
    Provider{.name = "bedrock",
             .url = "https://bedrock-mantle.{region}.api.aws",
             .key_variable = "AWS_BEARER_TOKEN_BEDROCK",
             .key_header = "Authorization",
             .quirks = {.modern_cap = true, .ignore_eos = false, .cache_key = false},
             .listed_as = "bedrock_mantle"},
    Provider{.name = "vertex",
             .url = "https://aiplatform.googleapis.com",
             .key_variable = "CLOUDSDK_AUTH_ACCESS_TOKEN",
             .other_key_variable = "GOOGLE_OAUTH_ACCESS_TOKEN",
             .key_header = "Authorization",
             .api = Api::gemini,
             .least_cached_prefix = 512,
             .listed_as = "vertex_ai"},
    Provider{.name = "xai",
             .url = "https://api.x.ai/v1",
             .key_variable = "XAI_API_KEY",
             .quirks = {.modern_cap = true, .ignore_eos = false, .cache_key = false}},
    Provider{.name = "ollama",
             .url = "http://localhost:11434",
             .url_variable = "OLLAMA_HOST",
             .key_variable = "OLLAMA_API_KEY",
             .api = Api::ollama,
             .local = true},
};

}  // namespace

std::span<const Provider> providers() { return all; }

const Provider* provider_named(std::string_view name) {
  const auto* found = std::ranges::find_if(
      all, [&](const Provider& provider) { return equals_ignoring_case(provider.name, name); });
  return found == all.end() ? nullptr : found;
}

const Provider* provider_at(const Url& url) {
  if (!url.tls() || url.port_or_default() != 443) return nullptr;
  // It has a host for each location.
  if (url.host.ends_with("-aiplatform.googleapis.com") ||
      (url.host.starts_with("aiplatform.") && url.host.ends_with(".rep.googleapis.com")))
    return provider_named("vertex");
  const auto* found = std::ranges::find_if(all, [&](const Provider& provider) {
    const auto own = parse_url(provider.url);
    return own && own->tls() && own->host == url.host;
  });
  return found == all.end() ? nullptr : found;
}

}  // namespace tokenpace::config
