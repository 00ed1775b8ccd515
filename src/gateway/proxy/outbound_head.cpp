#include "gateway/proxy/outbound_head.h"

#include <algorithm>

#include "base/words.h"
#include "llm/dialect/vertex.h"

namespace tokenpace::gateway {
namespace {

// The client's own version of the API is kept, unless the target's URL goes on past its version.
std::string path_with_model(const RequestContext& context, const Upstream& upstream,
                            std::string_view named) {
  const std::string_view path = context.address.path;
  const auto at = static_cast<std::size_t>(named.data() - path.data());
  const std::size_t base = at - context.dialect.listing.size() - 1;
  std::string made = base == 0 || upstream.root == upstream.base
                         ? upstream.base
                         : upstream.root + std::string(path.substr(0, base));
  const std::string_view model = model_for(context, upstream);
  if (model == context.model) return made.append(path.substr(base));
  const std::string call = context.dialect.call_path(model, false);
  return made.append(context.dialect.listing)
      .append("/")
      .append(llm::model_in_path(context.dialect, call))
      .append(path.substr(at + named.size()));
}

std::string untranslated_path(const RequestContext& context, const Upstream& upstream) {
  const RequestTarget& address = context.address;
  const std::string_view named = llm::model_in_path(context.dialect, address.path);
  if (!named.empty()) return path_with_model(context, upstream, named);
  const bool has_own_base = context.dialect.base_rule == llm::BaseRule::replace_version;
  const Operation operation = context.operation();
  // Servers differ over where they rerank, so a target's URL may give the whole path.
  if (operation == Operation::rerank && llm::api_in_url(upstream.target.url) == Api::rerank)
    return upstream.target.url.path;
  const bool is_versioned_api = context.endpoint.standard || operation == Operation::speech ||
                                operation == Operation::transcription;
  const bool needs_base = address.versioned || (is_versioned_api && !has_own_base);
  std::string path = needs_base ? upstream.base : upstream.root;
  path += address.rest;
  return path;
}

bool is_kept_back(const Header& header, const RequestContext& context, const Upstream& upstream,
                  const UpstreamOptions& options) {
  const std::string& name = header.name;
  return is_among(name, {"host", "expect", "accept-encoding", "cookie", "origin", "referer"}) ||
         begins_ignoring_case(name, "x-tokenpace-") || begins_ignoring_case(name, "sec-") ||
         (!options.request_id.empty() && is_among(name, {"x-request-id"})) ||
         (context.key != nullptr && contains(header.value, context.key->secret) &&
          context.key->secret.size() >= shortest_real_key) ||
         (options.translated && (llm::is_api_header(name) || is_among(name, {"content-type"}))) ||
         !find_header(upstream.target.headers, name).empty();
}

}  // namespace

std::string path_for(const RequestContext& context, const Upstream& upstream,
                     const UpstreamOptions& options, Api api) {
  const RequestTarget& address = context.address;
  const bool claude_on_vertex = llm::vertex::serves_claude(upstream.target);
  if (claude_on_vertex && context.counts_tokens())
    return llm::path_under_base(upstream.target, llm::vertex::claude_counting_path);
  if ((claude_on_vertex && context.generates()) ||
      (options.translated && llm::dialect_of(api).call_path != nullptr)) {
    return llm::request_path({.url = upstream.target.url,
                              .api = api,
                              .model = std::string(model_for(context, upstream))},
                             context.stream);
  }
  std::string path = options.translated ? upstream.base + std::string(llm::dialect_of(api).endpoint)
                                        : untranslated_path(context, upstream);
  char joint = '?';
  for (const std::string_view query : {options.translated ? std::string_view() : address.query,
                                       std::string_view(upstream.target.url.query)}) {
    if (!query.empty()) path.append(1, std::exchange(joint, '&')).append(query);
  }
  return path;
}

void append_headers(std::string& request, const RequestContext& context, const Upstream& upstream,
                    const UpstreamOptions& options, const Outbound& out) {
  const Headers& headers = context.request.head.headers;
  const std::string_view connection = find_header(headers, "connection");
  request += upstream.lines;
  if (out.key) net::append_header(request, out.key->header.name, out.key->header.value);
  for (const Header& header : headers) {
    if (is_credential_header(header.name) && (!out.client_credential || options.translated))
      continue;
    if (!is_hop_by_hop(header.name, connection) &&
        !is_kept_back(header, context, upstream, options))
      net::append_header(request, header.name, header.value);
  }
  if (!options.request_id.empty()) net::append_header(request, "x-request-id", options.request_id);
  // Compression makes servers hold tokens back.
  request += "Accept-Encoding: identity\r\n";
  const auto lacks = [&](std::string_view name) {
    return (options.translated || find_header(headers, name).empty()) &&
           find_header(upstream.target.headers, name).empty();
  };
  const llm::Dialect& own = llm::dialect_of(upstream.target.api);
  if (!own.version.empty() && lacks(own.version_header))
    net::append_header(request, own.version_header, own.version);
  if (((context.is_call() && context.body) || options.translated) && lacks("content-type"))
    request += "Content-Type: application/json\r\n";
  if (!options.translated || !out.client_credential) return;
  const std::string_view name = llm::dialect_of(out.api).key_header;
  net::append_header(request, name.empty() ? "Authorization" : name,
                     (name.empty() ? "Bearer " : "") + std::string(credential_in(headers)));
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

}  // namespace tokenpace::gateway
