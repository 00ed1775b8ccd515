#include "sim/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "model/step_tool.h"
#include "sim/wire.h"

namespace tokenpace::sim {
namespace {

constexpr std::int64_t usual_answer_tokens = 200;
constexpr std::int64_t short_answer_tokens = 10;
constexpr std::int64_t tool_call_tokens = 12;

struct Turn {
  std::string text;
  std::vector<std::string_view> images;
  bool cache_marker = false;
  bool tool_result = false;
  std::int64_t results_so_far = 0;  // turns of tool results since the user spoke, this one included
};

// The image that a part of a message holds, as a URL or base64.
std::string_view image_in(Json part) {
  if (const Json url = part["image_url"]) return url.is_string() ? url.text() : url["url"].text();
  if (part["type"].text() == "image") {
    const Json source = part["source"];
    return source[source["data"] ? "data" : "url"].text();
  }
  const Json blob = part["inlineData"] ? part["inlineData"] : part["inline_data"];
  const Json type = blob["mimeType"] ? blob["mimeType"] : blob["mime_type"];
  return type.text().starts_with("image/") ? blob["data"].text() : "";
}

// Every API nests text in some of the same few members.
void gather(Json value, Turn& turn) {
  turn.text += value.text();
  if (const std::string_view image = image_in(value); !image.empty()) turn.images.push_back(image);
  value["images"].for_each_item([&](Json image) { turn.images.push_back(image.text()); });
  value.for_each_item([&](Json part) { gather(part, turn); });
  value.for_each_member([&](std::string_view name, Json inner) {
    if (name == "content" || name == "parts" || name == "text" || name == "output" ||
        name == "functionResponse" || name == "response")
      gather(inner, turn);
    turn.cache_marker = turn.cache_marker || (name == "cache_control" && inner);
    const std::string_view kind = name == "role" || name == "type" ? inner.text() : name;
    turn.tool_result = turn.tool_result || kind == "tool" || kind == "tool_result" ||
                       kind == "function_call_output" || kind == "functionResponse";
  });
}

// Each of the request's tools in turn. The tool of --steps asks for the answer first, and gets it.
std::string tool_to_call(Json request, std::int64_t calls_so_far) {
  std::vector<std::string_view> names;
  const auto add = [&](Json tool) {
    const std::string_view name = tool["name"].text();
    if (!name.empty() && name != step_tool_name) names.push_back(name);
  };
  request["tools"].for_each_item([&](Json tool) {
    add(tool["function"] ? tool["function"] : tool);
    tool["functionDeclarations"].for_each_item(add);
  });
  return names.empty() ? "" : std::string(names[calls_so_far % names.size()]);
}

// Returns the last turn.
Turn read_prompt(Json request, Job& job) {
  const WireFormat& format = *job.format;
  Turn last;
  std::int64_t marked_tokens = 0;
  const auto add = [&](std::string_view role, Json value) {
    last = {.results_so_far = last.results_so_far};
    gather(value, last);
    if (last.tool_result) {
      ++last.results_so_far;
    } else if (role == "user") {
      last.results_so_far = 0;
    }
    job.prompt.add_message(role, last.text, last.images);
    if (last.cache_marker) marked_tokens = job.prompt.tokens();
  };
  if (const Json system = request[format.system]) add("system", system);
  const Json turns = request[format.turns];
  if (turns.is_string()) add("user", turns);
  turns.for_each_item([&](Json turn) { add(turn["role"].text(), turn); });
  if (format.caches_only_marked && !request["cache_control"]) job.prompt.cache_only(marked_tokens);
  return last;
}

std::optional<Refusal> refusal(Json request, const RequestPath& asked, const Settings& settings,
                               const Faults& faults) {
  const WireFormat& format = *asked.format;
  if (!request[format.turns].first() && !request[format.turns].is_string()) {
    return invalid(fmt::format("The body must be a JSON object with '{}'.", format.turns));
  }
  if (format.needs_cap && !request[format.cap]) {
    return invalid(fmt::format("The body must have '{}'.", format.cap));
  }
  const std::string_view model = asked.model ? *asked.model : request["model"].text();
  if (auto refused = refuse_model(model, settings)) return refused;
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
  return refuse_by_fault(faults);
}

bool wants_stream(Json request, const RequestPath& asked) {
  if (asked.model) return asked.streams;
  return request["stream"].is_true() || (asked.format->streams_by_default && !request["stream"]);
}

}  // namespace

Faults::Faults(const Settings& settings, Random& random) {
  for (const auto& [fault, share] : settings.faults) {
    set_[static_cast<std::size_t>(fault)] = random.chance(share);
  }
}

Faults Faults::less_refusals() const {
  Faults rest = *this;
  for (const Fault fault : {Fault::http_error, Fault::rate_limit, Fault::busy, Fault::no_credit})
    rest.set_.reset(static_cast<std::size_t>(fault));
  return rest;
}

Json parse_request(std::string_view body) {
  thread_local JsonParser parser;
  return parser.parse(body);
}

Refusal invalid(std::string message) { return {400, "invalid_request", std::move(message)}; }

std::optional<Refusal> refuse_model(std::string_view model, const Settings& settings) {
  if (model.empty() || model == settings.model) return std::nullopt;
  return Refusal{404, "model_not_found",
                 fmt::format("The model '{}' does not exist.", printable(model))};
}

std::optional<Refusal> refuse_by_fault(const Faults& faults) {
  if (faults.has(Fault::http_error)) return Refusal{500, "server_error", "A simulated failure."};
  if (faults.has(Fault::rate_limit))
    return Refusal{429, "rate_limit_exceeded", "A simulated rate limit."};
  if (faults.has(Fault::busy))
    return Refusal{429, "server_busy", "The simulated server is overloaded."};
  if (faults.has(Fault::no_credit))
    return Refusal{429, "insufficient_quota", "A simulated insufficient_quota."};
  return std::nullopt;
}

std::optional<Refusal> refuse_over_context(const Job& job, const Settings& settings) {
  if (job.quota_tokens <= settings.context) return std::nullopt;
  return Refusal{400, "context_length_exceeded",
                 fmt::format("This model's context holds {} tokens, but the request needs {}.",
                             settings.context, job.quota_tokens)};
}

std::optional<std::int64_t> length_asked_for(std::string_view text) {
  constexpr std::string_view ending = " words.";
  if (!text.ends_with(ending)) return std::nullopt;
  text.remove_suffix(ending.size());
  const auto words = parse_decimal(text.substr(text.rfind(' ') + 1));
  if (!words || *words > 1e7) return std::nullopt;
  return static_cast<std::int64_t>(*words * 4 / 3);
}

std::int64_t answer_length(std::int64_t usual, const Faults& faults) {
  if (faults.has(Fault::empty)) return 0;
  return faults.has(Fault::short_output) ? std::min(usual, short_answer_tokens) : usual;
}

std::int64_t count_tokens(const WireFormat& format, std::string_view body) {
  const Json request = parse_request(body);
  const Json inner = request["generateContentRequest"];
  Job job{.format = &format};
  read_prompt(inner ? inner : request, job);
  return job.prompt.tokens();
}

std::variant<Job, Refusal> read_job(const RequestPath& asked, std::string_view body,
                                    const Settings& settings, const Faults& faults) {
  const Json request = parse_request(body);
  if (auto refused = refusal(request, asked, settings, faults)) return *refused;

  const WireFormat& format = *asked.format;
  Job job{.format = &format, .faults = faults, .stream = wants_stream(request, asked)};
  const bool usage_is_optional = job.stream && format.usage_is_optional;
  job.include_usage =
      (!usage_is_optional || request["stream_options"]["include_usage"].is_true()) &&
      !faults.has(Fault::no_usage);
  const Turn last = read_prompt(request, job);
  const std::int64_t calls = last.tool_result ? last.results_so_far : 0;
  if (calls < settings.tool_calls && request["tool_choice"].text() != "none")
    job.tool = tool_to_call(request, calls);

  auto cap = request["max_completion_tokens"].count();
  if (!cap) cap = (format.options.empty() ? request : request[format.options])[format.cap].count();
  job.quota_tokens = job.prompt.tokens() + cap.value_or(1);
  if (auto refused = refuse_over_context(job, settings)) return *refused;

  std::int64_t answer = job.tool.empty() ? length_asked_for(last.text).value_or(usual_answer_tokens)
                                         : tool_call_tokens;
  if (cap && request["ignore_eos"].is_true()) answer = *cap;
  const std::int64_t unlimited =
      faults.has(Fault::empty) ? 0 : settings.reasoning_tokens + answer_length(answer, faults);
  job.output_tokens = std::min(unlimited, cap.value_or(unlimited));
  job.reasoning_tokens = std::min(settings.reasoning_tokens, job.output_tokens);
  job.capped = job.output_tokens == cap;
  return job;
}

}  // namespace tokenpace::sim
