#pragma once
// Blocking requests, for what must be known before a measurement.

#include <functional>
#include <optional>
#include <string>

#include "llm/client/call.h"

namespace tokenpace::llm {

// Sends one request at a time. All share one connection, which is closed with the probe so that it
// holds none of the server's threads afterwards.
class Probe {
 public:
  // A request is cancelled soon after `interrupted` turns true.
  Probe(net::Route route, std::function<bool()> interrupted);

  struct Page {
    int status = 0;  // 0 where no whole reply came
    std::string body;
    Duration took{};
    bool reused_connection = false;
    std::optional<std::string> connect_error;
  };
  Page get(const net::HttpRequest& request, Duration timeout,
           std::size_t most_bytes = std::size_t{16} << 20U);
  // The same, but the body of a success goes to `sink` as it comes, which must not throw.
  using Sink = std::function<void(std::string_view)>;
  Page download(const net::HttpRequest& request, Duration timeout, Sink sink);

  Call::Outcome call(std::string request, const CallSettings& settings,
                     std::shared_ptr<const Chat> input = nullptr);

  // Waits, with its connection kept warm. False where it was interrupted.
  bool wait_until(Instant at);

 private:
  Page fetch(const net::HttpRequest& request, Duration timeout, std::size_t most_bytes, Sink sink);
  void run_until_stopped(Instant deadline, const std::function<void()>& give_up);

  net::Loop loop_;
  net::Pool pool_;
  std::unique_ptr<Client> client_;  // for calls that are not one request over HTTP
  std::function<bool()> interrupted_;
};

}  // namespace tokenpace::llm
