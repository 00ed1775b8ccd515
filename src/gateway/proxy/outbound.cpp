#include "gateway/proxy/outbound.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "gateway/proxy/call_routing.h"
#include "gateway/proxy/outbound_head.h"
#include "gateway/proxy/parameters.h"
#include "gateway/proxy/request_memory.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/vertex.h"
#include "llm/translate/request.h"

namespace tokenpace::gateway {
namespace {

void add_extra_body(llm::BodyEdits& changes, const Target& target, Outbound& out) {
  for (const auto& [name, json] : target.extra_body) changes.set(name, json);
  if (!target.extra_body.empty()) append_to_list(out.applied, "extra_body");
}

// A request that wraps others, to count or embed them, repeats its path's model in each.
void rename_wrapped_models(llm::BodyEdits& changes, const llm::Dialect& dialect,
                           std::string_view model) {
  const std::string call = dialect.call_path(model, false);
  const std::array<BodyField, 1> field{
      {{"model", json_string(fmt::format("{}/{}", dialect.listing.substr(1),
                                         llm::model_in_path(dialect, call)))}}};
  const auto renamed = [&](JsonSpan request) {
    return request["model"] ? with_members(scan_object(request.raw()), field)
                            : std::string(request.raw());
  };
  for (const auto& [name, value] : changes.body.members) {
    if (value["model"]) changes.replace(name.text(), renamed(value));
    const std::vector<JsonSpan> items = value.items();
    if (items.empty() || !items.front()["model"]) continue;
    std::vector<std::string> requests(items.size());
    std::ranges::transform(items, requests.begin(), renamed);
    changes.replace(name.text(), "[" + join(requests, ",") + "]");
  }
}

// Nothing where the client's body can be sent unchanged.
std::optional<std::string> edited_body(const RequestContext& context, const Upstream& upstream,
                                       const UpstreamOptions& options, Outbound& out) {
  const Target& target = upstream.target;
  const llm::ClientSide& client = context.dialect.client;
  const std::string_view model = model_for(context, upstream);
  if (!context.body) {
    if (!context.form || model == context.model) return std::nullopt;
    return with_model(context.request.body, *context.form, model);
  }
  llm::BodyEdits changes(context.body);
  const bool is_in_path = !llm::model_in_path(context.dialect, context.address.path).empty();
  if (options.without_model || (is_in_path && model != context.model && context.body["model"])) {
    changes.replace("model", "");
  } else if (!is_in_path && model != context.model) {
    changes.replace("model", json_string(model));
  }
  if (is_in_path && model != context.model && !context.generates())
    rename_wrapped_models(changes, context.dialect, model);
  if (context.generates()) {
    // The extra body overrides the target's own effort, and an output limit overrides both.
    if (!options.lower_effort) write_reasoning(context, target, options, changes, out);
    if (!options.translated) write_cache_salt(context, target, changes, out);
    if (!options.translated) add_extra_body(changes, target, out);
    if (options.lower_effort) write_reasoning(context, target, options, changes, out);
    if (options.output_cap) {
      llm::set_output_cap(context.dialect, out.quirks, changes, *options.output_cap);
      out.written.cap = !llm::output_cap_of(context.dialect, context.body);
    }
    out.added_usage = context.needs_usage() && context.stream && !options.translated &&
                      out.quirks.include_usage && client.usage_is_optional &&
                      !context.wants_usage();
  }
  if (out.added_usage) {
    changes.set("stream_options", R"({"include_usage":true})");
    out.written.stream_options = true;
    append_to_list(out.applied, "include_usage");
  }
  return changes.empty() ? std::nullopt : std::optional(changes.apply());
}

std::string translated_body(const RequestContext& context, const JsonObject& source,
                            const Upstream& upstream, const UpstreamOptions& options,
                            Outbound& out) {
  const Target& target = upstream.target;
  llm::Destination to{.api = out.api,
                      .provider = target.provider,
                      .quirks = out.quirks,
                      .hosted = target.hosted,
                      .dropped_tools = context.route->settings.drop_tools};
  if (source["model"]) to.model = source["model"].text();
  if (context.dialect.read_path != nullptr && !options.without_model)
    to.model = model_for(context, upstream);
  translate::Translated made =
      translate::translate_request(context.api, source, to, context.stream);
  out.refused = std::move(made.refused);
  out.fix = std::move(made.fix);
  if (!out.refused.empty() && source["previous_response_id"])
    out.fix = "For the gateway to keep its conversations, give the route store_responses = {}.";
  out.tool_changes = std::move(made.tool_changes);
  out.written = std::move(made.written);
  append_to_list(out.applied, "translate");
  if (!out.refused.empty() ||
      (target.extra_body.empty() && !needs_cache_salt(context, target, out)))
    return std::move(made.body);
  const JsonObject body = scan_object(made.body);
  llm::BodyEdits changes(body);
  write_cache_salt(context, target, changes, out);
  add_extra_body(changes, target, out);
  return changes.apply();
}

bool gets_client_credential(const RequestContext& context, const Upstream& upstream) {
  return context.key == nullptr && !upstream.own_key &&
         context.clients_route().upstreams.front() == &upstream;
}

// The body in the target's API, or nothing where that is the client's own.
std::optional<std::string> written_body(const RequestContext& context, const Upstream& upstream,
                                        const UpstreamOptions& options, Outbound& out) {
  std::optional<std::string> edited = edited_body(context, upstream, options, out);
  if (!options.translated) return edited;
  return translated_body(context, edited ? scan_object(*edited) : context.body, upstream, options,
                         out);
}

// Leaves both as they are where the request cannot be translated.
void move_to_responses_api(const RequestContext& context, const Upstream& upstream,
                           UpstreamOptions& options, Outbound& out,
                           std::optional<std::string>& body) {
  UpstreamOptions translating = options;
  translating.translated = true;
  Outbound moved = out;
  moved.api = Api::openai_responses;
  moved.applied.clear();
  std::optional<std::string> translated = written_body(context, upstream, translating, moved);
  if (!moved.refused.empty()) return;
  append_to_list(moved.applied, "responses_api");
  options = std::move(translating);
  out = std::move(moved);
  body = std::move(translated);
}

void finish_request(const RequestContext& context, const Upstream& upstream,
                    const UpstreamOptions& options, std::optional<std::string> edited,
                    Outbound& out) {
  name_changed_parameters(context, upstream.target, out);
  if (const auto clean = context.dialect.client.without_foreign_reasoning;
      clean != nullptr && !options.translated && (context.generates() || context.counts_tokens())) {
    if (auto cleaned =
            clean(edited ? scan_object(*edited) : context.body, upstream.target.hosted)) {
      edited = std::move(cleaned);
      append_to_list(out.applied, "drop_reasoning");
    }
  }
  for (const BodyEdit& edit : options.edits) {
    if (auto changed = edit(edited ? scan_object(*edited) : context.body, out))
      edited = std::move(changed);
  }
  if (!options.fields.empty())
    edited = with_members(edited ? scan_object(*edited) : context.body, options.fields);
  if (llm::vertex::serves_claude(upstream.target) && out.path.empty() &&
      (context.generates() || context.counts_tokens())) {
    edited = llm::vertex::claude_body(
        edited ? scan_object(*edited) : context.body, context.counts_tokens(),
        options.translated
            ? ""
            : find_header(context.request.head.headers, context.dialect.version_header));
  }
  const std::string_view body = edited ? *edited : context.request.body;

  const std::string& method = context.request.head.method;
  out.request.reserve(body.size() + 768);
  net::append_request_line(
      out.request, upstream.route, method,
      out.path.empty() ? path_for(context, upstream, options, out.api) : out.path);
  append_headers(out.request, context, upstream, options, out);
  if (!body.empty() || method.starts_with('P'))
    net::append_header(out.request, "Content-Length", std::to_string(body.size()));
  out.request.append("\r\n").append(body);
}

}  // namespace

void append_to_list(std::string& list, std::string_view item) {
  if (!item.empty()) list.append(list.empty() ? "" : ", ").append(item);
}

// A catch-all route's chat model must not replace the model of an embedding or of another path.
bool asks_for_targets_model(const RequestContext& context, const Upstream& upstream) {
  return upstream.target.model && (context.generates() || context.route->name == context.model ||
                                   context.counts_tokens() || is_for_its_kind(upstream, context));
}

std::string_view model_for(const RequestContext& context, const Upstream& upstream) {
  return asks_for_targets_model(context, upstream) ? *upstream.target.model : context.model;
}

UpstreamOptions usual_options(const RequestContext& context, const Upstream& upstream) {
  const std::uint64_t tenant = context.route_request.tenant;
  return {
      .translated = (context.generates() || context.counts_tokens()) && !speaks(upstream, context),
      .without_model = context.route->name == context.model &&
                       upstream.wants_no_model.holds_for(tenant, context.request.at)};
}

std::optional<UpstreamOptions> next_options(const RequestContext& context, const Upstream& upstream,
                                            UpstreamOptions options, std::string_view refusal) {
  // A server that names the model or a stored thing has understood the request.
  const bool lacks_path =
      (upstream.api_unknown && context.dialect.client.engines_may_serve) ||
      !contains_any(lower(refusal), {"model", "deployment", "previous", "resp_", "item", "file-",
                                     "file_", "conv_", "vs_", "cntr_", "pmpt_"});
  if (!options.translated && lacks_path && !context.builds_on_target &&
      may_need_translation(upstream, context)) {
    options.translated = true;
    return options;
  }
  // A route's name means nothing to an engine, and most use their only model when none is named.
  if (!upstream.target.model && !upstream.target.hosted && context.route->name == context.model &&
      context.body && !options.without_model) {
    options.without_model = true;
    return options;
  }
  return std::nullopt;
}

void choose_credentials(const RequestContext& context, const Upstream& upstream, Outbound& out) {
  out.client_credential = gets_client_credential(context, upstream) &&
                          !credential_in(context.request.head.headers).empty();
  if (upstream.target.key_command) out.key = upstream.target.key_command->key();
}

Outbound outbound_for(const RequestContext& context, const Upstream& upstream,
                      const UpstreamOptions& options) {
  const auto lock = lock_if_large(context.request.body);
  Outbound out{.api = context.api, .techniques = options.techniques, .stream = context.stream};
  out.on_translated_end = options.on_translated_end;
  if (options.translated) out.api = llm::translated_api(upstream.target.api);
  choose_credentials(context, upstream, out);
  out.quirks = quirks_for(context, upstream, options, out.api);

  std::optional<std::string> edited = written_body(context, upstream, options, out);
  if (!out.refused.empty()) return out;
  if (needs_responses_api(context, out)) {
    UpstreamOptions moved = options;
    move_to_responses_api(context, upstream, moved, out, edited);
    finish_request(context, upstream, moved, std::move(edited), out);
  } else {
    finish_request(context, upstream, options, std::move(edited), out);
  }
  return out;
}

Problem untranslatable(const Outbound& refused, const Upstream& upstream) {
  return {400, "untranslatable",
          fmt::format("The gateway cannot translate {} for {}, which speaks {}.{}{}",
                      refused.refused, upstream.target.name, name_of(refused.api),
                      refused.fix.empty() ? "" : " ", refused.fix)};
}

std::string body_for(const RequestContext& context, const Upstream& upstream) {
  Outbound out;
  out.api = context.api;
  out.quirks = quirks_for(context, upstream, {}, context.api);
  return edited_body(context, upstream, {}, out).value_or(context.request.body);
}

}  // namespace tokenpace::gateway
