#include "llm/dialect/dialect.h"

#include <fmt/format.h>

#include "base/error.h"
#include "llm/dialect/parts.h"
#include "llm/dialect/vertex.h"
#include "model/key_command.h"

namespace tokenpace::llm {
namespace {

struct Place {
  std::string base;
  std::optional<Api> api;
  std::optional<std::string> model;
};

Place place_of(const Url& url) {
  std::string path = url.path;
  while (path.ends_with('/')) path.pop_back();
  if (const auto call = vertex::read_claude_path(path))
    return {std::string(call->base), Api::anthropic, std::string(call->model)};
  for (const Dialect* dialect : dialects()) {
    if (dialect->read_path != nullptr) {
      if (const auto call = dialect->read_path(path))
        return {std::string(call->base), dialect->api, std::string(call->model)};
    } else if (!dialect->endpoint.empty() && path.ends_with(dialect->endpoint)) {
      const std::string base = path.substr(0, path.size() - dialect->endpoint.size());
      if (dialect->base_rule != BaseRule::replace_version || base.ends_with(dialect->base))
        return {base, dialect->api};
    }
  }
  return {path};
}

std::string base_of(const Target& target) {
  const Dialect& dialect = dialect_of(target.api);
  const Place place = place_of(target.url);
  if (place.api || vertex::api_of_publisher(place.base)) return place.base;
  const std::string_view last = std::string_view(place.base).substr(place.base.rfind('/') + 1);
  const bool versioned = last.size() > 1 && last[0] == 'v' && is_digit(last[1]);
  if (dialect.base_rule == BaseRule::replace_version) {
    const std::size_t cut = versioned || place.base.ends_with(dialect.base) ? last.size() + 1 : 0;
    return place.base.substr(0, place.base.size() - cut).append(dialect.base);
  }
  const bool lacks_version = dialect.base_rule == BaseRule::add_version && !versioned;
  return place.base.empty() || lacks_version ? place.base + std::string(dialect.base) : place.base;
}

std::string with_query(std::string path, const Url& url, std::string_view more = {}) {
  for (const std::string_view part : split(url.query, '&')) {
    if (part.empty() || part.starts_with("alt=")) continue;
    path.append(contains(path, "?") ? "&" : "?").append(part);
  }
  if (!more.empty()) path.append(contains(path, "?") ? "&" : "?").append(more);
  return path;
}

}  // namespace

std::string request_path(const Target& target, bool stream) {
  const Dialect& dialect = dialect_of(target.api);
  if (vertex::serves_claude(target))
    return path_under_base(target, vertex::claude_path(target.model.value_or(""), stream));
  const std::string rest = dialect.call_path != nullptr
                               ? dialect.call_path(target.model.value_or(""), stream)
                               : std::string(dialect.endpoint);
  return with_query(base_of(target) + rest, target.url, stream ? dialect.stream_query : "");
}

std::string listing_path(const Target& target) {
  return path_under_base(target, dialect_of(target.api).listing);
}

std::string path_under_base(const Target& target, std::string_view rest) {
  return with_query(base_of(target).append(rest), target.url);
}

Headers request_headers(const Target& target) {
  Headers headers = target.headers;
  if (const auto key = target.key_command ? target.key_command->key() : nullptr)
    set_header(headers, key->header);
  const Dialect& dialect = dialect_of(target.api);
  if (!dialect.version.empty() && find_header(headers, dialect.version_header).empty())
    headers.push_back({std::string(dialect.version_header), std::string(dialect.version)});
  return headers;
}

std::optional<Api> api_in_url(const Url& url) { return place_of(url).api; }
std::optional<std::string> model_in_url(const Url& url) {
  Place place = place_of(url);
  for (const auto& [name, value] : url.parameters) {
    if (place.api == Api::openai_realtime && is_one_of(name, {"model", "deployment"})) return value;
  }
  return std::move(place.model);
}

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

void add_extra_body(Target& target, std::string_view json) {
  JsonParser parser;
  const Json body = parser.parse(json);
  if (!body.is_object()) {
    throw Error("the extra body is not a JSON object.",
                R"(Write it like --extra-body '{"temperature": 0}'.)");
  }
  body.for_each_member([&](std::string_view name, Json value) {
    const auto refuse = [](std::string_view ours) {
      return Error(
          fmt::format("the extra body cannot set \"{}\": the conditions depend on it.", ours),
          "Use --model, --prompts, --output-tokens or --no-stream instead.");
    };
    for (const Dialect* dialect : dialects()) {
      const RequestFields& fields = dialect->fields;
      if (name == fields.turns) throw refuse(name);
      for (const std::string_view cap : {fields.cap, fields.modern_cap}) {
        if (!cap.empty() && (fields.options.empty() ? name == cap : value.has(cap)))
          throw refuse(cap);
      }
    }
    if (name == "model" || name == "stream" || (name == "n" && value.count() != 1))
      throw refuse(name);
    add_body_field(target, {std::string(name), value.dump()});
  });
}

bool carries_setting(Api api, std::string_view name) {
  if (dialect_of(api).takes_prompts_verbatim) return true;
  if (name == "stop") return dialect_of(api).has_stop;
  return name == "temperature" || name == "top_p";
}

}  // namespace tokenpace::llm
