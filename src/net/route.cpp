#include "net/route.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/units.h"
#include "base/version.h"

namespace tokenpace::net {
namespace {

struct Variable {
  std::string name, value;
};

std::optional<Variable> first_set(const Environment& environment,
                                  std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment(name)) return Variable{.name = name, .value = std::move(*value)};
  }
  return std::nullopt;
}

bool in_network(const std::string& host, std::string_view network) {
  const std::size_t slash = network.find('/');
  const int family = contains(host, ":") ? AF_INET6 : AF_INET;
  std::array<unsigned char, 16> address{};
  std::array<unsigned char, 16> base{};
  const auto bits = parse_decimal(network.substr(slash + 1));
  if (!bits || *bits > 128 || ::inet_pton(family, host.c_str(), address.data()) != 1 ||
      ::inet_pton(family, std::string(network.substr(0, slash)).c_str(), base.data()) != 1) {
    return false;
  }
  for (std::size_t bit = 0; bit < static_cast<std::size_t>(*bits); ++bit) {
    if (((address.at(bit / 8) ^ base.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool exempts(std::string_view entry, const Url& origin) {
  if (entry == "*" || entry == origin.host) return true;
  if (contains(entry, "/")) return in_network(origin.host, entry);
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  const auto pattern = parse_url(entry);
  if (!pattern || (pattern->port && pattern->port != origin.port_or_default())) return false;
  return origin.host == pattern->host || origin.host.ends_with("." + pattern->host);
}

void append_proxy_credentials(std::string& out, const Url& proxy) {
  if (!proxy.user.empty()) append_header(out, "Proxy-Authorization", basic_credentials(proxy));
}

}  // namespace

std::optional<Url> proxy_for(const Url& origin, const Environment& environment) {
  const auto variable =
      origin.tls()
          ? first_set(environment, {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})
          : first_set(environment, {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"});
  if (!variable) return std::nullopt;
  if (const auto exempt = first_set(environment, {"no_proxy", "NO_PROXY"})) {
    std::string list = lower(exempt->value);
    std::ranges::replace(list, ' ', ',');
    const auto matches = [&](std::string_view entry) { return exempts(entry, origin); };
    if (std::ranges::any_of(split(list, ','), matches)) return std::nullopt;
  }
  auto proxy = parse_url(variable->value);
  const bool usable = proxy && (proxy->scheme.empty() || proxy->scheme == "http");
  if (origin.is_loopback() && !(usable && proxy->is_loopback())) return std::nullopt;
  if (usable) return proxy;
  throw Error(fmt::format("{} is not the URL of an http:// proxy, the only kind supported.",
                          variable->name),
              fmt::format("Set it like http://proxy:3128, or add {} to no_proxy.", origin.host));
}

void append_request_line(std::string& out, const Route& route, std::string_view method,
                         std::string_view path) {
  const bool forwarded = route.proxy && !route.tunnels();
  out.append(method).append(" ");
  if (forwarded) out.append("http://").append(route.origin.authority());
  out.append(path).append(" HTTP/1.1\r\n");
  if (forwarded) append_proxy_credentials(out, *route.proxy);
}

std::string render(const Route& route, const HttpRequest& request) {
  std::string out;
  out.reserve(request.body.size() + 512);
  append_request_line(out, route, request.method, request.path);
  const auto add_default = [&](std::string_view name, std::string_view value) {
    if (find_header(request.headers, name).empty()) append_header(out, name, value);
  };
  static const std::string agent = fmt::format("tokenpace/{}", version());
  add_default("Host", route.origin.authority());
  add_default("User-Agent", agent);
  add_default("Accept", "*/*");
  // Compression makes servers hold tokens back.
  add_default("Accept-Encoding", "identity");
  for (const Header& header : request.headers) append_header(out, header.name, header.value);
  if (!request.body.empty()) {
    add_default("Content-Type", "application/json");
    append_header(out, "Content-Length", std::to_string(request.body.size()));
  }
  out.append("\r\n").append(request.body);
  return out;
}

std::string render_tunnel_request(const Route& route) {
  std::string out =
      fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", route.origin.host_and_port());
  append_proxy_credentials(out, route.first_hop());
  return out + "\r\n";
}

}  // namespace tokenpace::net
