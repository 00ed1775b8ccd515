#pragma once
// The HTTP server of a live page and its metrics.
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "base/url.h"
#include "net/access.h"
#include "net/server.h"

namespace tokenpace::results {

// Serves a live page and its metrics, from a thread of its own. It only ever reads.
class PageServer {
 public:
  // Each is called on that thread, and may throw Error.
  struct Content {
    std::function<std::string()> page, data, metrics;
  };

  // With keys, everything but /healthz needs one. Without, the Host header is checked.
  struct Access {
    std::vector<std::string> keys, allowed_hosts;
  };

  // Throws Error.
  PageServer(const std::string& host, std::uint16_t port, Access access, Content content);
  ~PageServer();

  [[nodiscard]] std::string url() const;

 private:
  void answer(const net::HttpHead& head, net::Responder& responder) const;
  [[nodiscard]] bool has_key(const Headers& headers) const;

  std::vector<std::string> keys_;
  net::HostPolicy hosts_;
  Content content_;
  Url address_;
  net::Loop loop_;
  net::Server server_;
  std::thread thread_;
};

}  // namespace tokenpace::results
