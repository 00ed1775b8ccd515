#pragma once
#include <functional>
#include <string>
#include <thread>

#include "core/url.h"
#include "net/server.h"

namespace tokenpace::live {

// Serves a live page and its metrics, from a thread of its own. It only ever reads.
class PageServer {
 public:
  // Each is called on that thread, and may throw Error.
  struct Content {
    std::function<std::string()> page, data, metrics;
  };

  PageServer(const std::string& host, std::uint16_t port, Content content);  // Throws Error.
  ~PageServer();
  PageServer(const PageServer&) = delete;
  PageServer& operator=(const PageServer&) = delete;

  [[nodiscard]] std::string url() const;
  [[nodiscard]] bool is_loopback() const { return address_.is_loopback(); }

 private:
  void answer(const net::HttpHead& head, net::Responder& responder) const;

  Content content_;
  Url address_;
  net::Loop loop_;
  net::Server server_;
  std::thread thread_;
};

}  // namespace tokenpace::live
