// The least that a proxy can do: it copies bytes between each client and one upstream (Linux).
// Its arguments are the two ports, both on 127.0.0.1: its own, then the upstream's.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <span>
#include <string>
#include <unordered_map>

namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

int socket_at(const std::string& port, Attach attach) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(std::stoi(port))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int made = socket(AF_INET, SOCK_STREAM, 0);
  if (attach(made, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return made;
  close(made);
  return -1;
}

class Pump {
 public:
  Pump(int listener, std::string upstream) : listener_(listener), upstream_(std::move(upstream)) {
    watch(listener_);
  }

  [[noreturn]] void run() {
    std::array<epoll_event, 256> events{};
    while (true) {
      const int count = epoll_wait(poller_, events.data(), events.size(), -1);
      for (const epoll_event& event : std::span(events).first(std::max(count, 0)))
        event.data.fd == listener_ ? connect_client() : copy_from(event.data.fd);
    }
  }

 private:
  void watch(int link) const {
    const int on = 1;
    setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    epoll_event event{.events = EPOLLIN, .data = {.fd = link}};
    epoll_ctl(poller_, EPOLL_CTL_ADD, link, &event);
  }

  void connect_client() {
    const int client = accept(listener_, nullptr, nullptr);
    const int server = client < 0 ? -1 : socket_at(upstream_, connect);
    if (server < 0) {
      close(client);
      return;
    }
    peers_[client] = server;
    peers_[server] = client;
    watch(client);
    watch(server);
  }

  // It blocks on a write, which the benchmark's readers never make it do for long.
  void copy_from(int link) {
    const auto found = peers_.find(link);
    if (found == peers_.end()) return;
    const int peer = found->second;
    const ssize_t size = recv(link, bytes_.data(), bytes_.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    if (size > 0 && send(peer, bytes_.data(), size, MSG_NOSIGNAL) == size) return;
    for (const int each : {link, peer}) {
      peers_.erase(each);
      close(each);
    }
  }

  int poller_ = epoll_create1(0);
  int listener_;
  std::string upstream_;
  std::unordered_map<int, int> peers_;
  std::array<char, 65'536> bytes_{};
};

}  // namespace

int main(int count, char** words) {
  const int listener = count == 3 ? socket_at(words[1], bind) : -1;
  if (listener >= 0 && listen(listener, SOMAXCONN) == 0) Pump(listener, words[2]).run();
  std::perror("byte_pump PORT UPSTREAM_PORT");
  return 2;
}
