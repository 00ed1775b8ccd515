#pragma once

// Non-blocking TCP sockets with kernel timestamps. Linux-only features have a fallback.

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "base/clock.h"

namespace tokenpace::net {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = 0;
};

// What the kernel has seen on a connection so far.
struct TcpState {
  std::optional<Duration> shortest_round_trip;
  std::uint32_t data_packets_in = 0;
  std::uint64_t bytes_in = 0;
};

class Socket {
 public:
  Socket() = default;
  ~Socket() { close(); }
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }

  // Each of these returns 0 or an errno value.
  [[nodiscard]] int start_connect(const SocketAddress& address);
  [[nodiscard]] int connect_result() const;
  [[nodiscard]] int listen(const SocketAddress& address);
  [[nodiscard]] int accept(Socket& accepted) const;

  struct Transfer {
    std::size_t bytes = 0;  // for a read, none with no error is the end of the stream
    int error = 0;
    Arrival arrival;  // of a read
    std::optional<Instant> left_at;
  };
  [[nodiscard]] Transfer send(std::string_view bytes) const;
  // Also sets `left_at` to the kernel's time for the last packet, if that left at once.
  [[nodiscard]] Transfer send_stamped(std::string_view bytes) const;
  [[nodiscard]] Transfer receive(std::span<char> buffer, Instant empty_at) const;

  [[nodiscard]] Transfer receive_untimed(std::span<char> buffer) const;  // at the reader's own time
  void stop_stamping() const;
  void stop_sending() const;

  [[nodiscard]] std::optional<TcpState> state() const;
  [[nodiscard]] std::uint16_t local_port() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }
  void close();

 private:
  int adopt(int descriptor);

  int descriptor_ = -1;
};

// Raises the limit on open files as far as this process may, and returns it.
std::int64_t raise_open_file_limit();

// Grows the kernel's table of open files now. Each doubling later would stop a thread for about 10
// ms in the middle of a timed request.
void reserve_descriptors(std::int64_t count);

}  // namespace tokenpace::net
