#pragma once
// The simulator's HTTP server.

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "net/tls.h"
#include "sim/settings.h"

namespace tokenpace::sim {

struct Listening {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;  // any that is free
  net::TlsContext tls;
  std::optional<std::string> send_log;
};

// A simulated model behind a real HTTP server, on a thread of its own for as long as it lives.
class Endpoint {
 public:
  Endpoint(Settings settings, const Listening& listening);  // Throws Error.
  ~Endpoint();

  [[nodiscard]] const std::string& url() const { return url_; }

  // Waits up to `patience`, and rethrows whatever has stopped the server, such as a full disk.
  void check(Duration patience);

 private:
  class Service;
  std::unique_ptr<Service> service_;
  std::string url_;
  std::future<void> running_;
};

}  // namespace tokenpace::sim
