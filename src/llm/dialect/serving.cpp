// What the gateway asks of the dialects about a client's request.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/url.h"
#include "base/words.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/endpoint.h"

namespace tokenpace::llm {
namespace {

using Names = std::vector<std::string_view>;

// Each header of each request is looked for in these lists, so they are made once.
Names from_each_dialect(Names names, const auto& names_in) {
  for (const Dialect* dialect : dialects()) {
    for (const std::string_view name : names_in(*dialect)) {
      if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

std::string_view options_in(const RequestFields& fields, const JsonObject& body) {
  return !fields.other_options.empty() && body[fields.other_options] ? fields.other_options
                                                                     : fields.options;
}

JsonSpan setting_in(const Dialect& dialect, const JsonObject& body, std::string_view name) {
  if (name.empty()) return {};
  return dialect.fields.options.empty() ? body[name] : body[options_in(dialect.fields, body)][name];
}

bool is_version(std::string_view base) {
  return base.size() > 2 && base.starts_with("/v") && is_digit(base[2]) && base.rfind('/') == 0;
}

bool is_under(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) && path.substr(folder.size()).starts_with('/');
}

bool is_call(const Dialect& dialect, std::string_view path) {
  if (dialect.read_path != nullptr) {
    // A longer base could choose an account, and a similar method could create something.
    const std::optional<PathCall> call = dialect.read_path(path);
    return call && (call->base.empty() || is_version(call->base)) &&
           percent_decoded(dialect.call_path(call->model, call->stream)) ==
               path.substr(call->base.size());
  }
  const bool has_base = begins_ignoring_case(path, dialect.base);
  return (has_base || dialect.base_rule != BaseRule::replace_version) &&
         equals_ignoring_case(path.substr(has_base ? dialect.base.size() : 0), dialect.endpoint);
}

}  // namespace

std::optional<Api> api_called_at(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  for (const Dialect* dialect : dialects()) {
    if (dialect->is_served() && is_call(*dialect, path)) return dialect->api;
  }
  return std::nullopt;
}

Api api_of_other(std::string_view rest, const Headers& headers) {
  for (const Dialect* dialect : dialects()) {
    if (!dialect->is_served()) continue;
    if (dialect->counts_at(rest)) return dialect->api;
    if (dialect->base != "/v1" && is_under(rest, dialect->base)) return dialect->api;
    if (dialect->family == Api::openai_chat) continue;
    const std::string_view telling_header =
        dialect->version_header.empty() ? dialect->key_header : dialect->version_header;
    if (is_under(rest, dialect->endpoint) || !find_header(headers, telling_header).empty())
      return dialect->api;
  }
  return Api::openai_chat;
}

std::string_view model_in_path(const Dialect& dialect, std::string_view path) {
  if (dialect.read_path == nullptr) return {};
  const std::string_view first = path.substr(0, path.find('/', 1));
  if (is_version(first)) path.remove_prefix(first.size());
  if (!is_under(path, dialect.listing)) return {};
  path.remove_prefix(dialect.listing.size() + 1);
  return path.substr(0, path.rfind(':'));
}

Framing framing_of(const Dialect& dialect, bool stream, std::string_view query) {
  if (!stream) return Framing::whole;
  if (dialect.json_lines) return Framing::lines;
  if (dialect.stream_query.empty()) return Framing::events;
  const auto asks_for_events = [&](std::string_view parameter) {
    const std::string plain = percent_decoded(parameter);
    // Google's generated clients put a dollar sign before the parameters that all its APIs share.
    return plain.substr(plain.starts_with('$') ? 1 : 0) == dialect.stream_query;
  };
  return std::ranges::any_of(split(query, '&'), asks_for_events) ? Framing::events : Framing::array;
}

bool is_credential_header(std::string_view name) {
  // The second is Azure's.
  static const Names names =
      from_each_dialect({"authorization", "api-key"},
                        [](const Dialect& each) { return std::array{each.key_header}; });
  return is_among(name, names);
}

bool is_account_header(std::string_view name) {
  static const Names names =
      from_each_dialect({}, [](const Dialect& each) { return each.client.account_headers; });
  return is_among(name, names);
}

bool is_api_header(std::string_view name) {
  static const Names prefixes = from_each_dialect(
      {}, [](const Dialect& each) { return std::array{each.client.header_prefix}; });
  return std::ranges::any_of(prefixes,
                             [&](auto prefix) { return begins_ignoring_case(name, prefix); });
}

ModelAndStream model_and_stream(const Dialect& dialect, std::string_view path,
                                const JsonObject& body) {
  if (dialect.read_path != nullptr) {
    const PathCall call = dialect.read_path(path).value_or(PathCall{});
    return {std::string(call.model), call.stream};
  }
  const JsonSpan stream = body["stream"];
  return {body["model"].text(),
          dialect.client.streams_by_default ? !stream.is_false() : stream.is_true()};
}

bool asks_for_sound(const Dialect& dialect, const JsonObject& body) {
  const auto lists_sound = [&](std::string_view name) {
    const JsonSpan modalities = setting_in(dialect, body, name);
    return modalities && contains(lower(modalities.raw()), "\"audio\"");
  };
  return dialect.fields.options.empty()
             ? lists_sound("modalities")
             : lists_sound("responseModalities") || lists_sound("response_modalities");
}

std::string_view cap_field(const Dialect& dialect, const Quirks& quirks) {
  const RequestFields& fields = dialect.fields;
  return quirks.modern_cap && !fields.modern_cap.empty() ? fields.modern_cap : fields.cap;
}

std::optional<std::int64_t> output_cap_of(const Dialect& dialect, const JsonObject& body) {
  const RequestFields& fields = dialect.fields;
  for (const std::string_view name : {fields.modern_cap, fields.cap, fields.other_cap}) {
    if (const auto cap = setting_in(dialect, body, name).count()) return cap;
  }
  return std::nullopt;
}

// Under each name that the client used, or else the one that the target prefers.
void set_output_cap(const Dialect& dialect, const Quirks& quirks, BodyEdits& edits,
                    std::int64_t cap) {
  const RequestFields& fields = dialect.fields;
  const auto is_used = [&](std::string_view name) {
    return static_cast<bool>(setting_in(dialect, edits.body, name));
  };
  const bool named = is_used(fields.cap) || is_used(fields.modern_cap) || is_used(fields.other_cap);
  for (const std::string_view name : {fields.cap, fields.modern_cap, fields.other_cap}) {
    if (named ? !is_used(name) : name != cap_field(dialect, quirks)) continue;
    if (fields.options.empty()) {
      edits.set(name, std::to_string(cap));
    } else {
      edits.set(options_in(fields, edits.body), fmt::format(R"({{"{}":{}}})", name, cap));
    }
  }
}

Api translated_api(Api api) {
  const Dialect& dialect = dialect_of(api);
  return dialect.upstream.write_request != nullptr ? api : dialect.family;
}

bool translates(Api client, Api target) {
  return dialect_of(client).client.read_request != nullptr &&
         dialect_of(translated_api(target)).upstream.write_request != nullptr;
}

}  // namespace tokenpace::llm
