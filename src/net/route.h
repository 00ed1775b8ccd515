#pragma once

// How to reach one server (proxy, TLS and HTTP version), and the bytes of a request to it.

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/headers.h"
#include "base/text.h"
#include "base/url.h"
#include "net/tls.h"

namespace tokenpace::net {

enum class HttpVersion : std::uint8_t { any, one, two };  // `any` lets a TLS server choose

struct Route {
  Url origin;
  std::optional<Url> proxy;
  TlsContext tls;  // for an https origin
  HttpVersion http = HttpVersion::any;
  Duration connect_timeout = 15s;
  bool timed = true;      // see Stream::stop_timing
  bool upgrades = false;  // to a WebSocket, which a proxy would not forward

  [[nodiscard]] bool tunnels() const {
    return proxy && (origin.tls() || http == HttpVersion::two || upgrades);
  }
  [[nodiscard]] const Url& first_hop() const { return proxy ? *proxy : origin; }
};

// The proxy that https_proxy, http_proxy, all_proxy and no_proxy choose, in either case. A proxy
// on another machine is never used for loopback, which it could not reach. Throws Error.
std::optional<Url> proxy_for(const Url& origin, const Environment& environment);

struct HttpRequest {
  std::string method, path;
  Headers headers;
  std::string body;
};

std::string render(const Route& route, const HttpRequest& request);

// For a request that is put together by hand: its first line, and any header that a proxy needs.
void append_request_line(std::string& out, const Route& route, std::string_view method,
                         std::string_view path);

inline void append_header(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}
std::string render_tunnel_request(const Route& route);

}  // namespace tokenpace::net
