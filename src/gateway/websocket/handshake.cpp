#include "gateway/websocket/handshake.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/url.h"
#include "base/words.h"
#include "gateway/proxy/outbound_head.h"
#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::gateway {
namespace {

constexpr std::string_view key_subprotocol = "openai-insecure-api-key.";

using Parameters = std::vector<std::pair<std::string, std::string>>;

Parameters parameters_of(const net::HttpHead& head) {
  Parameters parameters;
  for (const std::string_view part : split(address_of(head).query, '&')) {
    const std::size_t equals = std::min(part.find('='), part.size());
    if (part.empty()) continue;
    parameters.emplace_back(percent_decoded(part.substr(0, equals)),
                            percent_decoded(part.substr(std::min(equals + 1, part.size()))));
  }
  return parameters;
}

// Encoded afresh, so that a target cannot split it in another way than the gateway did.
std::string with_parameters(std::string path, const Parameters& parameters) {
  for (const auto& [name, value] : parameters) {
    path.append(contains(path, "?") ? "&" : "?").append(percent_encoded(name));
    path.append("=").append(percent_encoded(value, "/"));
  }
  return path;
}

std::vector<std::string_view> subprotocols_of(const net::HttpHead& head) {
  std::vector<std::string_view> offered;
  for (const auto& [name, value] : head.headers) {
    if (equals_ignoring_case(name, "sec-websocket-protocol"))
      std::ranges::copy(split(value, ','), std::back_inserter(offered));
  }
  std::erase(offered, "");
  return offered;
}

// Empty where the path is not Gemini Live's.
std::string_view live_version_in(std::string_view path) {
  for (const std::string_view version : {"v1beta", "v1alpha", "v1"}) {
    if (path == fmt::format("/ws/google.ai.generativelanguage.{}.GenerativeService."
                            "BidiGenerateContent",
                            version))
      return version;
  }
  return {};
}

std::string voice_path(Api socket, const RequestContext& context, const Upstream& upstream) {
  Target target{.url = upstream.target.url, .api = socket};
  if (upstream.target.api != socket)
    target.url.path = socket == Api::gemini_live ? upstream.root : upstream.base;
  if (!context.model.empty()) target.model = model_for(context, upstream);
  std::string path = llm::realtime::protocol_of(socket).path(target);
  if (socket == Api::gemini_live && !contains(target.url.path, "Bidi"))
    path = replaced(path, ".v1beta.", fmt::format(".{}.", live_version_in(context.address.path)));
  Parameters passed = parameters_of(context.request.head);
  std::erase_if(passed, [&](const auto& parameter) {
    return is_among(parameter.first, {"model", "deployment"}) ||
           std::ranges::any_of(target.url.parameters,
                               [&](const auto& own) { return own.first == parameter.first; });
  });
  return with_parameters(std::move(path), passed);
}

}  // namespace

std::optional<Api> socket_api_of(const net::HttpHead& head) {
  const RequestTarget address = address_of(head);
  if (address.rest == "/realtime") return Api::openai_realtime;
  if (address.rest == "/responses") return Api::openai_responses;
  if (!live_version_in(address.path).empty()) return Api::gemini_live;
  return std::nullopt;
}

Api format_of_errors(Api socket) {
  return socket == Api::gemini_live ? Api::gemini : Api::openai_chat;
}

void move_credentials_to_headers(net::HttpHead& head) {
  // Google's JavaScript SDK doubles the slash.
  if (head.target.starts_with("//ws/")) head.target.erase(0, 1);
  const bool for_gemini = socket_api_of(head) == Api::gemini_live;
  Headers moved;
  const auto add_key = [&](std::string_view key) {
    // A decoded line break would end the header.
    if (!std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) return;
    moved.push_back(
        for_gemini ? Header{std::string(llm::dialect_of(Api::gemini).key_header), std::string(key)}
                   : Header{"Authorization", "Bearer " + std::string(key)});
  };
  for (const std::string_view offered : subprotocols_of(head)) {
    const std::string value(offered.substr(offered.find('.') + 1));
    if (offered.starts_with(key_subprotocol)) add_key(value);
    if (offered.starts_with("openai-organization."))
      moved.push_back({"OpenAI-Organization", value});
    if (offered.starts_with("openai-project.")) moved.push_back({"OpenAI-Project", value});
    if (offered == "openai-beta.realtime-v1") moved.push_back({"OpenAI-Beta", "realtime=v1"});
  }
  Parameters kept;
  for (auto& parameter : parameters_of(head)) {
    if (is_among(parameter.first, {"key", "api-key", "api_key", "access_token"})) {
      add_key(parameter.second);
    } else {
      kept.push_back(std::move(parameter));
    }
  }
  head.target = with_parameters(std::string(address_of(head).path), kept);
  for (Header& header : moved) {
    if (find_header(head.headers, header.name).empty()) head.headers.push_back(std::move(header));
  }
}

Headers chosen_subprotocol(const net::HttpHead& head) {
  const std::vector<std::string_view> offered = subprotocols_of(head);
  if (offered.empty()) return {};
  const auto plain = std::ranges::find(offered, "realtime");
  return {{"Sec-WebSocket-Protocol", std::string(plain != offered.end() ? *plain : offered[0])}};
}

std::string query_parameter(const net::HttpHead& head, std::string_view name) {
  for (auto& parameter : parameters_of(head)) {
    if (parameter.first == name) return std::move(parameter.second);
  }
  return {};
}

TargetHandshake handshake_for(Api socket, const RequestContext& context, const Upstream& upstream) {
  TargetHandshake made{.path = socket == Api::openai_responses
                                   ? path_for(context, upstream, {}, socket)
                                   : voice_path(socket, context, upstream),
                       .secrets = upstream.target.secrets};
  choose_credentials(context, upstream, made.credentials);
  if (const auto& key = made.credentials.key)
    std::ranges::copy(key->secrets, std::back_inserter(made.secrets));
  std::string lines;
  append_headers(lines, context, upstream, {}, made.credentials);
  for (const std::string_view line : split(lines, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos || begins_ignoring_case(line, "content-")) continue;
    made.headers.push_back(
        {std::string(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))});
  }
  return made;
}

}  // namespace tokenpace::gateway
