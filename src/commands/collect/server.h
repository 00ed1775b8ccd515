#pragma once
// The HTTP server of `collect`: it checks who asks, and passes each request to the receiver or the
// page.
#include <cstdint>
#include <functional>
#include <future>
#include <list>
#include <string>
#include <thread>
#include <vector>

#include "commands/collect/status.h"
#include "gateway/proxy/access.h"

namespace tokenpace::collect {

struct ListenSettings {
  std::string host = "localhost";
  std::uint16_t port = 4318;
  std::vector<std::string> allowed_hosts;
  std::vector<gateway::Key> keys;
  net::TlsContext tls;  // may be null
};

// Serves from a thread of its own for as long as it lives.
class Server {
 public:
  static constexpr std::size_t most_connections = 500;

  // `on_refusal` is told of what never reached the receiver, on the server's thread. Throws Error.
  Server(ListenSettings settings, traces::Receiver& receiver, LiveStatus& status,
         std::function<void(const traces::Refusal&)> on_refusal);
  ~Server();

  [[nodiscard]] const std::string& url() const { return url_; }

  // Takes no more connections, and waits that long at most for the requests under way.
  void drain(Duration patience);

 private:
  [[nodiscard]] gateway::Authentication identify(const net::HttpHead& head) const;
  std::optional<net::Response> screen(const net::HttpHead& head);
  net::Response refuse(const net::HttpHead& head, const traces::Refusal& refusal);
  net::Reservation reservation_for(const net::HttpHead& head);
  std::unique_ptr<net::Session> answer(net::ReceivedRequest& request, net::Responder& responder);

  ListenSettings settings_;
  net::HostPolicy hosts_;
  traces::Receiver& receiver_;
  LiveStatus& status_;
  std::function<void(const traces::Refusal&)> on_refusal_;
  std::string url_;
  // A body is counted twice, so this holds one of the largest and some room to spare.
  net::MemoryBudget memory_{5 * traces::most_request_bytes / 2};
  net::Loop loop_;
  results::LivePages pages_;
  net::Server server_;
  std::list<net::Acceptor> acceptors_;
  std::promise<void> drained_;
  std::thread thread_;
};

}  // namespace tokenpace::collect
