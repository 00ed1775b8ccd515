#include "gateway/proxy/provider_errors.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "llm/dialect/server_error.h"

namespace tokenpace::gateway {
namespace {

struct KnownError {
  std::string_view text;
  ErrorCause cause;
};

// How the message starts. These come first, since their codes are those of other errors.
constexpr auto known_openings = std::to_array<KnownError>({
    {"Your credit balance is too low", ErrorCause::account},       // Anthropic
    {"You have reached your specified", ErrorCause::account},      // Anthropic: a spend limit
    {"This organization has been disabled", ErrorCause::account},  // Anthropic
    {"API key not valid", ErrorCause::account},                    // Gemini
    {"API key expired", ErrorCause::account},                      // Gemini
    {"Incorrect API key provided", ErrorCause::account},           // xAI
    {"Request too large for", ErrorCause::declined},  // OpenAI, Groq: over a whole minute's tokens
    {"Model Not Exist", ErrorCause::model},           // DeepSeek
    {"The provided model identifier is invalid", ErrorCause::model},  // Bedrock
});

// Exact values of an error's machine-readable fields.
constexpr auto known_codes = std::to_array<KnownError>({
    {"insufficient_quota", ErrorCause::account},           // OpenAI
    {"billing_hard_limit_reached", ErrorCause::account},   // OpenAI
    {"credit_balance_exhausted", ErrorCause::account},     // OpenAI
    {"billing_error", ErrorCause::account},                // Anthropic
    {"blocked_api_access", ErrorCause::account},           // Groq: a spend limit
    {"organization_restricted", ErrorCause::account},      // Groq
    {"API_KEY_INVALID", ErrorCause::account},              // Gemini
    {"FAILED_PRECONDITION", ErrorCause::account},          // Gemini: its region, or no billing
    {"RESOURCE_EXHAUSTED", ErrorCause::rate},              // Gemini
    {"rate_limit_exceeded", ErrorCause::rate},             // OpenAI, Groq
    {"ThrottlingException", ErrorCause::rate},             // Bedrock
    {"ServiceQuotaExceededException", ErrorCause::rate},   // Bedrock
    {"overloaded_error", ErrorCause::server},              // Anthropic
    {"model_not_found", ErrorCause::model},                // OpenAI, Groq
    {"model_decommissioned", ErrorCause::model},           // Groq
    {"model_not_available", ErrorCause::model},            // Together
    {"invalid_model", ErrorCause::model},                  // Mistral
    {"unknown_model", ErrorCause::model},                  // Azure
    {"DeploymentNotFound", ErrorCause::model},             // Azure
    {"content_filter", ErrorCause::request},               // Azure
    {"content_policy_violation", ErrorCause::request},     // OpenAI
    {"context_length_exceeded", ErrorCause::request},      // OpenAI
    {"previous_response_not_found", ErrorCause::request},  // OpenAI
});

ErrorCause cause_of_status(int status) {
  switch (status) {
    case 401:
    case 402:
    case 403:
      return ErrorCause::account;
    case 404:
    case 410:
      return ErrorCause::model;
    case 429:
      return ErrorCause::rate;
    case 408:
    case 424:  // Bedrock: the model failed
    case 498:  // Groq: no capacity
      return ErrorCause::server;
    default:
      return status / 100 == 4 ? ErrorCause::request : ErrorCause::server;
  }
}

std::vector<std::string_view> codes_in(Json error) {
  const std::string_view qualified = error["__type"].text();  // as "namespace#Name"
  std::vector<std::string_view> codes{error["code"].text(), error["type"].text(),
                                      error["status"].text(),
                                      qualified.substr(qualified.find('#') + 1)};
  error["details"].for_each_item([&](Json detail) { codes.push_back(detail["reason"].text()); });
  return codes;
}

}  // namespace

ErrorCause cause_of_error(int status, std::string_view body, std::string_view request) {
  if (status / 100 != 4) return ErrorCause::server;
  JsonParser parser;
  Json root = parser.parse(body);
  if (root.is_array()) root = root.first();
  if (!root.is_object()) return cause_of_status(status);
  const std::string message = llm::error_message(root);
  for (const auto& [opening, cause] : known_openings) {
    if (message.starts_with(opening) && !contains(request, opening)) return cause;
  }
  const Json error = root["error"].is_object() ? root["error"] : root;
  // OpenRouter's moderation, which has the status of a refused key.
  if (error["metadata"]["flagged_input"]) return ErrorCause::declined;
  const std::vector<std::string_view> codes = codes_in(error);
  for (const auto& [code, cause] : known_codes) {
    if (std::ranges::count(codes, code) > 0) return cause;
  }
  return cause_of_status(status);
}

}  // namespace tokenpace::gateway
