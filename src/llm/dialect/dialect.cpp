#include "llm/dialect/dialect.h"

#include <fmt/format.h>

#include "llm/dialect/parts.h"
#include "llm/dialect/server_error.h"

namespace tokenpace::llm {
namespace {

constexpr std::string_view gemini_models = "/models/";

struct Place {
  std::string base;
  std::optional<Api> api;
  std::optional<std::string> model;
};

Place place_of(const Url& url) {
  std::string path = url.path;
  while (path.ends_with('/')) path.pop_back();
  const std::size_t models = path.rfind(gemini_models);
  const std::size_t method = path.rfind(':');
  if (models != std::string::npos && method > models && path.ends_with("enerateContent") &&
      method != std::string::npos) {
    const std::size_t name = models + gemini_models.size();
    return {path.substr(0, models), Api::gemini, path.substr(name, method - name)};
  }
  if (path.ends_with("/api/chat")) return {path.substr(0, path.size() - 5), Api::ollama};
  for (const Api api :
       {Api::openai_chat, Api::openai_completions, Api::openai_responses, Api::anthropic}) {
    const std::string_view endpoint = dialect_of(api).endpoint;
    if (path.ends_with(endpoint)) return {path.substr(0, path.size() - endpoint.size()), api};
  }
  return {path};
}

// OpenAI's clients take a base that ends in the version; the others' add it themselves.
std::string base_of(const Target& target) {
  const Place place = place_of(target.url);
  const std::string_view usual = dialect_of(target.api).base;
  if (place.api) return place.base;
  const std::string_view last = std::string_view(place.base).substr(place.base.rfind('/') + 1);
  const bool versioned = last.size() > 1 && last[0] == 'v' && is_digit(last[1]);
  if (target.api == Api::ollama) {
    const std::size_t cut = versioned || last == "api" ? last.size() + 1 : 0;
    return place.base.substr(0, place.base.size() - cut).append(usual);
  }
  const bool adds_version = target.api == Api::anthropic || target.api == Api::gemini;
  if (place.base.empty() || (adds_version && !versioned)) return place.base + std::string(usual);
  return place.base;
}

std::string with_query(std::string path, const Url& url, std::string_view more = {}) {
  for (const std::string_view part : split(url.query, '&')) {
    if (part.empty() || part.starts_with("alt=")) continue;
    path.append(contains(path, "?") ? "&" : "?").append(part);
  }
  if (!more.empty()) path.append(contains(path, "?") ? "&" : "?").append(more);
  return path;
}

std::string path_segment(std::string_view name) {
  std::string out;
  for (const char c : name) {
    const bool plain =
        std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("-._/@", {&c, 1});
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return out;
}

std::string_view without_collection(std::string_view model) {
  return model.substr(model.starts_with(gemini_models.substr(1)) ? gemini_models.size() - 1 : 0);
}

}  // namespace

const Dialect& dialect_of(Api api) {
  static const std::array all{openai_chat_dialect(),      openai_completions_dialect(),
                              openai_responses_dialect(), anthropic_dialect(),
                              gemini_dialect(),           ollama_dialect()};
  return all.at(static_cast<std::size_t>(api));
}

std::string request_path(const Target& target, bool stream) {
  const std::string path = base_of(target).append(dialect_of(target.api).endpoint);
  if (target.api != Api::gemini) return with_query(path, target.url);
  return with_query(
      fmt::format("{}/{}:{}", path, path_segment(without_collection(target.model.value_or(""))),
                  stream ? "streamGenerateContent" : "generateContent"),
      target.url, stream ? "alt=sse" : "");
}

std::string listing_path(const Target& target) {
  return path_under_base(target, dialect_of(target.api).listing);
}

std::string path_under_base(const Target& target, std::string_view rest) {
  return with_query(base_of(target).append(rest), target.url);
}

Headers request_headers(const Target& target) {
  Headers headers = target.headers;
  if (target.api == Api::anthropic && find_header(headers, "anthropic-version").empty()) {
    headers.push_back({"anthropic-version", "2023-06-01"});
  }
  return headers;
}

std::optional<Api> api_in_url(const Url& url) { return place_of(url).api; }
std::optional<std::string> model_in_url(const Url& url) { return place_of(url).model; }

void decode(Api api, const sse::Event& event, ReplyFacts& facts, Delta& delta) {
  thread_local JsonParser parser;
  delta.clear();
  const std::string_view data = trim(event.data);
  if (event.type == "error") {
    facts.error = error_message(data);
  } else if (data == "[DONE]") {
    facts.end_marker = true;
  } else if (!data.empty() && event.type != "ping") {
    const Json object = parser.parse(data);
    if (object.is_object()) {
      dialect_of(api).read(object, facts, delta);
    } else {
      ++facts.malformed_events;
    }
  }
}

std::vector<ListedModel> decode_models(std::string_view body) {
  JsonParser parser;
  const Json root = parser.parse(body);
  Json list = root.is_array() ? root : root["data"];
  if (!list) list = root["models"];
  std::vector<ListedModel> models;
  list.for_each_item([&](Json model) {
    const std::string_view id = (model["id"] ? model["id"] : model["name"]).text();
    if (id.empty()) return;
    models.push_back({.id = std::string(without_collection(id)),
                      .owner = std::string(model["owned_by"].text())});
  });
  return models;
}

bool carries_setting(Api api, std::string_view name) {
  if (api == Api::openai_chat) return true;
  if (name == "stop") return api != Api::openai_responses;
  return name == "temperature" || name == "top_p";
}

}  // namespace tokenpace::llm
