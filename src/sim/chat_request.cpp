#include "sim/chat_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/json.h"
#include "core/text.h"
#include "core/units.h"

namespace tokenpace::sim {
namespace {

constexpr std::int64_t usual_answer_tokens = 200;
constexpr std::int64_t short_answer_tokens = 10;

// The model obeys a prompt that ends "… 75 words.", at four tokens to three words.
std::optional<std::int64_t> length_asked_for(std::string_view text) {
  constexpr std::string_view ending = " words.";
  if (!text.ends_with(ending)) return std::nullopt;
  text.remove_suffix(ending.size());
  const auto words = parse_decimal(text.substr(text.rfind(' ') + 1));
  if (!words || *words > 1e7) return std::nullopt;
  return static_cast<std::int64_t>(*words * 4 / 3);
}

std::optional<Refusal> refusal(Json request, const Settings& settings, const Faults& faults) {
  if (!request["messages"].first()) {
    return Refusal{400, "invalid_request", "The body must be a JSON object with 'messages'."};
  }
  const std::string_view model = request["model"].text();
  if (!model.empty() && model != settings.model) {
    return Refusal{404, "model_not_found", fmt::format("The model '{}' does not exist.", model)};
  }
  constexpr std::array<std::pair<Fault, std::string_view>, 4> rejections{
      {{Fault::reject_ignore_eos, "ignore_eos"},
       {Fault::reject_stream_options, "stream_options"},
       {Fault::reject_max_tokens, "max_tokens"},
       {Fault::reject_max_completion_tokens, "max_completion_tokens"}}};
  for (const auto& [fault, field] : rejections) {
    if (!faults.has(fault) || !request[field]) continue;
    return Refusal{400, "unsupported_parameter",
                   fmt::format("Unsupported parameter: '{}'.", field)};
  }
  if (faults.has(Fault::http_error)) return Refusal{500, "server_error", "A simulated failure."};
  if (faults.has(Fault::rate_limit)) {
    return Refusal{429, "rate_limit_exceeded", "A simulated rate limit."};
  }
  return std::nullopt;
}

}  // namespace

Faults::Faults(const Settings& settings, Random& random) {
  for (const auto& [fault, share] : settings.faults) {
    set_[static_cast<std::size_t>(fault)] = random.chance(share);
  }
}

std::variant<Job, Refusal> read_chat_request(std::string_view body, const Settings& settings,
                                             const Faults& faults) {
  thread_local JsonParser parser;
  const Json request = parser.parse(body);
  if (auto refused = refusal(request, settings, faults)) return *refused;

  Job job{.faults = faults, .stream = request["stream"].is_true()};
  job.include_usage = (!job.stream || request["stream_options"]["include_usage"].is_true()) &&
                      !faults.has(Fault::no_usage);
  std::int64_t answer = usual_answer_tokens;
  request["messages"].for_each_item([&](Json message) {
    std::string text(message["content"].text());
    message["content"].for_each_item([&](Json part) { text += part["text"].text(); });
    job.prompt.add_message(message["role"].text(), text);
    answer = length_asked_for(text).value_or(usual_answer_tokens);
  });

  auto cap = request["max_completion_tokens"].count();
  if (!cap) cap = request["max_tokens"].count();
  if (job.prompt.tokens() + cap.value_or(1) > settings.context) {
    return Refusal{400, "context_length_exceeded",
                   fmt::format("This model's context holds {} tokens, but the request needs {}.",
                               settings.context, job.prompt.tokens() + cap.value_or(1))};
  }
  if (cap && request["ignore_eos"].is_true()) answer = *cap;
  if (faults.has(Fault::short_output)) answer = std::min(answer, short_answer_tokens);
  const std::int64_t unlimited = faults.has(Fault::empty) ? 0 : settings.reasoning_tokens + answer;
  job.output_tokens = std::min(unlimited, cap.value_or(unlimited));
  job.reasoning_tokens = std::min(settings.reasoning_tokens, job.output_tokens);
  job.capped = job.output_tokens == cap;
  return job;
}

}  // namespace tokenpace::sim
