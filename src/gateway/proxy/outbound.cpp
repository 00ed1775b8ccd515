#include "gateway/proxy/outbound.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "gateway/proxy/request_memory.h"
#include "llm/dialect/dialect.h"
#include "llm/translate/request.h"

namespace tokenpace::gateway {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(
      names, [&](std::string_view known) { return equals_ignoring_case(name, known); });
}

// Object by object, so that one member can be added deep inside the client's.
std::string laid_over(JsonSpan below, std::string_view above) {
  if (!below.is_object() || !above.starts_with('{')) return std::string(above);
  std::vector<BodyField> changes;
  for (const auto& [name, value] : JsonSpan(above).members())
    changes.push_back({name.text(), laid_over(below[name.text()], value.raw())});
  return with_members(scan_object(below.raw()), changes);
}

class Changes {
 public:
  explicit Changes(const JsonObject& body) : body_(body) {}

  void set(const std::string& name, std::string_view json) {
    const auto earlier = std::ranges::find(fields_, name, &BodyField::name);
    if (earlier == fields_.end()) {
      fields_.push_back({name, laid_over(body_[name], json)});
    } else {
      earlier->json = laid_over(JsonSpan(earlier->json), json);
    }
  }

  void replace(const std::string& name, std::string json) {
    fields_.push_back({name, std::move(json)});
  }

  [[nodiscard]] bool empty() const { return fields_.empty(); }
  [[nodiscard]] std::string apply() const { return with_members(body_, fields_); }

 private:
  const JsonObject& body_;
  std::vector<BodyField> fields_;
};

void set_effort(Changes& changes, Api api, const std::string& effort) {
  const std::string in_an_object = fmt::format(R"({{"effort":{}}})", json_string(effort));
  if (api == Api::openai_chat) changes.set("reasoning_effort", json_string(effort));
  if (api == Api::openai_responses) changes.set("reasoning", in_an_object);
  if (api != Api::anthropic) return;
  changes.replace("thinking",
                  effort == "none" ? R"({"type":"disabled"})" : R"({"type":"adaptive"})");
  if (effort != "none") changes.set("output_config", in_an_object);
}

void lower_effort(Changes& changes, const RequestContext& order) {
  if (order.body["thinking"]["budget_tokens"]) {
    changes.set("thinking", R"({"budget_tokens":1024})");
  } else if (order.api == Api::anthropic) {
    changes.set("output_config", R"({"effort":"low"})");
  } else {
    set_effort(changes, order.api, "low");
  }
}

void apply_limits(Changes& changes, const RequestContext& order, const Target& target,
                  const UpstreamOptions& manner, Outbound& out) {
  if (manner.lower_effort) {
    lower_effort(changes, order);
    out.techniques.add(Technique::lower_effort);
  }
  if (!manner.output_cap) return;
  bool named = false;
  for (const char* name : {"max_tokens", "max_completion_tokens", "max_output_tokens"}) {
    if (!order.body[name]) continue;
    changes.set(name, std::to_string(*manner.output_cap));
    named = true;
  }
  if (!named) changes.set(cap_field(order.api, target), std::to_string(*manner.output_cap));
  out.techniques.add(Technique::output_limit);
}

std::optional<std::string> with_markers(const RequestContext& order, const Upstream& upstream,
                                        const JsonObject& body, Api api) {
  const Target& target = upstream.target;
  if (api == Api::anthropic)
    return upstream.markers->for_anthropic(body, order.prompt_seed(), now());
  if (target.provider != "openai" || api == Api::openai_completions) return std::nullopt;
  return upstream.markers->for_openai(body, order.prompt_seed(), now());
}

void add_extra_body(Changes& changes, const Target& target, Outbound& out) {
  for (const auto& [name, json] : target.extra_body) changes.set(name, json);
  if (!target.extra_body.empty()) append_to_list(out.applied, "extra_body");
}

// Nothing where the client's own bytes will do.
std::optional<std::string> edited_body(const RequestContext& order, const Upstream& upstream,
                                       const UpstreamOptions& manner, Outbound& out) {
  const Target& target = upstream.target;
  Changes changes(order.body);
  const std::string_view model = model_for(order, upstream);
  if (manner.without_model) {
    changes.replace("model", "");
  } else if (model != order.model && order.body) {
    changes.replace("model", json_string(model));
  }
  if (order.generates()) {
    if (target.reasoning) {
      set_effort(changes, order.api, *target.reasoning);
      append_to_list(out.applied, "reasoning");
    }
    if (!manner.translated) add_extra_body(changes, target, out);
    apply_limits(changes, order, target, manner, out);
    out.added_usage = order.route->settings.include_usage && order.stream && !manner.translated &&
                      target.quirks.include_usage && order.endpoint <= Endpoint::completions &&
                      !order.wants_usage();
  }
  if (out.added_usage) {
    changes.set("stream_options", R"({"include_usage":true})");
    append_to_list(out.applied, "include_usage");
  }
  return changes.empty() ? std::nullopt : std::optional(changes.apply());
}

std::string translated_body(const RequestContext& order, const JsonObject& source,
                            const Target& target, Outbound& out) {
  translate::Destination to{.api = out.api, .provider = target.provider, .quirks = target.quirks};
  if (source["model"]) to.model = source["model"].text();
  translate::Translated made = translate::translate_request(order.api, source, to);
  out.refused = std::move(made.refused);
  append_to_list(out.applied, "translate");
  if (!out.refused.empty() || target.extra_body.empty()) return std::move(made.body);
  const JsonObject body = scan_object(made.body);
  Changes changes(body);
  add_extra_body(changes, target, out);
  return changes.apply();
}

std::string path_for(const RequestContext& order, const Upstream& upstream,
                     const UpstreamOptions& manner, Api api) {
  const RequestTarget& address = order.address;
  if (api == Api::gemini) {
    return llm::request_path(
        {.url = upstream.target.url, .api = api, .model = std::string(model_for(order, upstream))},
        order.stream);
  }
  std::string path =
      address.versioned || order.endpoint != Endpoint::other ? upstream.base : upstream.root;
  path += manner.translated ? llm::dialect_of(api).endpoint : address.rest;
  char joint = '?';
  for (const std::string_view query : {manner.translated ? std::string_view() : address.query,
                                       std::string_view(upstream.target.url.query)}) {
    if (!query.empty()) path.append(1, std::exchange(joint, '&')).append(query);
  }
  return path;
}

bool gets_client_credential(const RequestContext& order, const Upstream& upstream) {
  return order.key == nullptr && !upstream.own_key && order.route->upstreams.front() == &upstream;
}

bool is_kept_back(const Header& header, const RequestContext& order, const Upstream& upstream,
                  const UpstreamOptions& manner) {
  const std::string& name = header.name;
  return is_among(name, {"host", "expect", "accept-encoding", "cookie", "origin", "referer"}) ||
         begins_ignoring_case(name, "x-tokenpace-") || begins_ignoring_case(name, "sec-") ||
         (!manner.request_id.empty() && is_among(name, {"x-request-id"})) ||
         (order.key != nullptr && contains(header.value, order.key->secret) &&
          order.key->secret.size() >= shortest_real_key) ||
         (manner.translated &&
          (begins_ignoring_case(name, "anthropic-") || begins_ignoring_case(name, "openai-") ||
           is_among(name, {"content-type"}))) ||
         !find_header(upstream.target.headers, name).empty();
}

void append_headers(std::string& request, const RequestContext& order, const Upstream& upstream,
                    const UpstreamOptions& manner, const Outbound& out) {
  const Headers& headers = order.request.head.headers;
  const std::string_view connection = find_header(headers, "connection");
  request += upstream.lines;
  for (const Header& header : headers) {
    if (is_credential_header(header.name) && (!out.client_credential || manner.translated))
      continue;
    if (!is_hop_by_hop(header.name, connection) && !is_kept_back(header, order, upstream, manner))
      net::append_header(request, header.name, header.value);
  }
  if (!manner.request_id.empty()) net::append_header(request, "x-request-id", manner.request_id);
  // Compression makes servers hold tokens back.
  request += "Accept-Encoding: identity\r\n";
  const auto lacks = [&](std::string_view name) {
    return (manner.translated || find_header(headers, name).empty()) &&
           find_header(upstream.target.headers, name).empty();
  };
  if (upstream.target.api == Api::anthropic && lacks("anthropic-version"))
    request += "anthropic-version: 2023-06-01\r\n";
  if (order.endpoint != Endpoint::other && lacks("content-type"))
    request += "Content-Type: application/json\r\n";
  if (!manner.translated || !out.client_credential) return;
  const std::string_view name = llm::dialect_of(out.api).key_header;
  net::append_header(request, name.empty() ? "Authorization" : name,
                     (name.empty() ? "Bearer " : "") + std::string(credential_in(headers)));
}

}  // namespace

void append_to_list(std::string& list, std::string_view item) {
  if (!item.empty()) list.append(list.empty() ? "" : ", ").append(item);
}

bool is_hop_by_hop(std::string_view name, std::string_view connection_header) {
  if (is_among(name, {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
                      "content-length"}) ||
      begins_ignoring_case(name, "proxy-"))
    return true;
  if (connection_header.empty() || is_among(connection_header, {"keep-alive", "close"}))
    return false;
  return std::ranges::any_of(split(connection_header, ','), [&](std::string_view named) {
    return equals_ignoring_case(name, named);
  });
}

// A chat model that catches all names has no business with an embedding, or another path's model.
std::string_view model_for(const RequestContext& order, const Upstream& upstream) {
  const bool asked_for_it = order.route->name == order.model || order.generates() ||
                            order.address.rest == "/messages/count_tokens";
  return upstream.target.model && asked_for_it ? *upstream.target.model : order.model;
}

UpstreamOptions usual_manner(const RequestContext& order, const Upstream& upstream) {
  const std::uint64_t tenant = order.demand.tenant;
  return {.translated = !speaks(upstream, order.api, tenant),
          .without_model = order.route->name == order.model &&
                           upstream.wants_no_model.holds_for(tenant, order.request.at)};
}

std::optional<UpstreamOptions> next_manner(const RequestContext& order, const Upstream& upstream,
                                           UpstreamOptions manner) {
  if (order.api == Api::anthropic && upstream.api_unknown && !manner.translated) {
    manner.translated = true;
    return manner;
  }
  // A route's name means nothing to an engine, and most take no name for their only model.
  if (!upstream.target.model && !upstream.target.hosted && order.route->name == order.model &&
      !manner.without_model) {
    manner.without_model = true;
    return manner;
  }
  return std::nullopt;
}

Outbound outbound_for(const RequestContext& order, const Upstream& upstream,
                      const UpstreamOptions& manner) {
  const auto lock = lock_if_large(order.request.body);
  const Api own = upstream.target.api;
  Outbound out{.api = order.api, .stream = order.stream};
  if (manner.translated)
    out.api = own == Api::anthropic || own == Api::gemini ? own : Api::openai_chat;
  out.client_credential =
      gets_client_credential(order, upstream) && !credential_in(order.request.head.headers).empty();

  std::optional<std::string> edited = edited_body(order, upstream, manner, out);
  if (manner.translated)
    edited =
        translated_body(order, edited ? scan_object(*edited) : order.body, upstream.target, out);
  if (!out.refused.empty()) return out;
  const auto& caching = order.route->settings.techniques.prompt_cache;
  if (caching && caching->markers && order.generates()) {
    if (auto marked =
            with_markers(order, upstream, edited ? scan_object(*edited) : order.body, out.api)) {
      edited = std::move(marked);
      out.techniques.add(Technique::cache_markers);
    }
  }
  if (!manner.fields.empty())
    edited = with_members(edited ? scan_object(*edited) : order.body, manner.fields);
  const std::string_view body = edited ? *edited : order.request.body;

  const std::string& method = order.request.head.method;
  out.request.reserve(body.size() + 768);
  net::append_request_line(out.request, upstream.route, method,
                           path_for(order, upstream, manner, out.api));
  append_headers(out.request, order, upstream, manner, out);
  if (!body.empty() || method.starts_with('P'))
    net::append_header(out.request, "Content-Length", std::to_string(body.size()));
  out.request.append("\r\n").append(body);
  return out;
}

std::string body_for(const RequestContext& order, const Upstream& upstream) {
  Outbound out{.api = order.api};
  return edited_body(order, upstream, {}, out).value_or(order.request.body);
}

const char* cap_field(Api api, const Target& target) {
  if (api == Api::openai_responses) return "max_output_tokens";
  return api == Api::openai_chat && target.quirks.modern_cap ? "max_completion_tokens"
                                                             : "max_tokens";
}

}  // namespace tokenpace::gateway
