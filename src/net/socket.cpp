#include "net/socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __linux__
#include <linux/net_tstamp.h>
#include <linux/tcp.h>
#else
#include <netinet/tcp.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace tokenpace::net {
namespace {

void enable(int descriptor, int level, int option) {
  const int on = 1;
  ::setsockopt(descriptor, level, option, &on, sizeof on);
}

const sockaddr* raw(const SocketAddress& address) {
  return reinterpret_cast<const sockaddr*>(&address.storage);
}

struct ReceivedMessage {
  explicit ReceivedMessage(std::span<char> buffer)
      : part{.iov_base = buffer.data(), .iov_len = buffer.size()} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec part;
  alignas(cmsghdr) std::array<char, 64> control{};
  msghdr header{};
};

#ifdef __linux__
constexpr int send_flags = MSG_NOSIGNAL;

void set_platform_options(int descriptor) { enable(descriptor, SOL_SOCKET, SO_TIMESTAMPNS); }

void stamp_no_arrivals(int descriptor) {
  const int off = 0;
  ::setsockopt(descriptor, SOL_SOCKET, SO_TIMESTAMPNS, &off, sizeof off);
}

std::optional<Duration> kernel_stamp(msghdr& message) {
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_TIMESTAMPNS) return std::nullopt;
  timespec stamp{};
  std::memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
  return std::chrono::seconds{stamp.tv_sec} + Duration{stamp.tv_nsec};
}

void stamp_sends(int descriptor, bool on) {
  const int flags = SOF_TIMESTAMPING_OPT_TSONLY | (on ? SOF_TIMESTAMPING_TX_SOFTWARE : 0);
  ::setsockopt(descriptor, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof flags);
}

std::optional<Duration> take_send_stamp(int descriptor) {
  ReceivedMessage message({});
  if (::recvmsg(descriptor, &message.header, MSG_ERRQUEUE) < 0) return std::nullopt;
  return kernel_stamp(message.header);
}

std::optional<TcpState> tcp_state(int descriptor) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return std::nullopt;
  TcpState state{.data_packets_in = info.tcpi_data_segs_in, .bytes_in = info.tcpi_bytes_received};
  if (info.tcpi_min_rtt != 0 && info.tcpi_min_rtt != ~0U) {
    state.shortest_round_trip = std::chrono::microseconds{info.tcpi_min_rtt};
  }
  return state;
}
#else
constexpr int send_flags = 0;

void set_platform_options([[maybe_unused]] int descriptor) {
#ifdef SO_NOSIGPIPE
  enable(descriptor, SOL_SOCKET, SO_NOSIGPIPE);
#endif
}
std::optional<Duration> kernel_stamp(msghdr& /*message*/) { return std::nullopt; }
void stamp_no_arrivals(int /*descriptor*/) {}
void stamp_sends(int /*descriptor*/, bool /*on*/) {}
std::optional<Duration> take_send_stamp(int /*descriptor*/) { return std::nullopt; }
std::optional<TcpState> tcp_state(int /*descriptor*/) { return std::nullopt; }
#endif

Arrival arrival_of(std::optional<Duration> stamp, Instant empty_at) {
  if (!stamp) return {.at = now(), .earliest = empty_at, .stamped = false};
  thread_local StampConverter converter;
  // A pause between the two clocks' readings would look like an offset between them.
  constexpr int tries = 4;
  for (int attempt = 1;; ++attempt) {
    const Instant before = now();
    const Duration wall = std::chrono::system_clock::now().time_since_epoch();
    const Instant after = now();
    if (after - before > 5us && attempt < tries) continue;
    return converter.convert(*stamp, wall - after.time_since_epoch(), empty_at, after);
  }
}

}  // namespace

int Socket::adopt(int descriptor) {
  if (descriptor < 0) return errno;
  close();
  descriptor_ = descriptor;
  ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  ::fcntl(descriptor, F_SETFL, O_NONBLOCK);
  enable(descriptor, IPPROTO_TCP, TCP_NODELAY);
  set_platform_options(descriptor);
  return 0;
}

int Socket::start_connect(const SocketAddress& address) {
  if (const int error = adopt(::socket(address.storage.ss_family, SOCK_STREAM, 0))) return error;
  return ::connect(descriptor_, raw(address), address.size) == 0 || errno == EINPROGRESS ? 0
                                                                                         : errno;
}

int Socket::connect_result() const {
  int error = 0;
  socklen_t size = sizeof error;
  return ::getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

int Socket::listen(const SocketAddress& address) {
  if (const int error = adopt(::socket(address.storage.ss_family, SOCK_STREAM, 0))) return error;
  enable(descriptor_, SOL_SOCKET, SO_REUSEADDR);
  constexpr int backlog = 65'535;  // the kernel lowers it to its own limit
  const bool listening =
      ::bind(descriptor_, raw(address), address.size) == 0 && ::listen(descriptor_, backlog) == 0;
  return listening ? 0 : errno;
}

int Socket::accept(Socket& accepted) const {
  return accepted.adopt(::accept(descriptor_, nullptr, nullptr));
}

Socket::Transfer Socket::send(std::string_view bytes) const {
  const ssize_t sent = ::send(descriptor_, bytes.data(), bytes.size(), send_flags);
  if (sent < 0) return {.error = errno};
  return {.bytes = static_cast<std::size_t>(sent)};
}

Socket::Transfer Socket::send_stamped(std::string_view bytes) const {
  const Instant before = now();
  stamp_sends(descriptor_, true);
  Transfer sent = send(bytes);
  stamp_sends(descriptor_, false);
  const Arrival left = arrival_of(take_send_stamp(descriptor_), before);
  if (left.stamped && left.at >= before) sent.left_at = left.at;
  return sent;
}

Socket::Transfer Socket::receive(std::span<char> buffer, Instant empty_at) const {
  ReceivedMessage message(buffer);
  const ssize_t received = ::recvmsg(descriptor_, &message.header, 0);
  if (received > 0) {
    return {.bytes = static_cast<std::size_t>(received),
            .arrival = arrival_of(kernel_stamp(message.header), empty_at)};
  }
  const int error = received < 0 ? errno : 0;
  // A send's stamp that came too late to be taken would keep the socket looking ready.
  if (error == EAGAIN) take_send_stamp(descriptor_);
  return {.error = error, .arrival = arrival_of({}, empty_at)};
}

Socket::Transfer Socket::receive_untimed(std::span<char> buffer) const {
  const ssize_t received = ::recv(descriptor_, buffer.data(), buffer.size(), 0);
  return {.bytes = static_cast<std::size_t>(std::max<ssize_t>(received, 0)),
          .error = received < 0 ? errno : 0,
          .arrival = Arrival::exactly(now())};
}

void Socket::stop_stamping() const { stamp_no_arrivals(descriptor_); }

void Socket::stop_sending() const { ::shutdown(descriptor_, SHUT_WR); }

std::optional<TcpState> Socket::state() const { return tcp_state(descriptor_); }

std::uint16_t Socket::local_port() const {
  // The port lies at the same offset for both families.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  ::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

void Socket::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

std::int64_t raise_open_file_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  constexpr rlim_t plenty = 1U << 22U;
  // macOS reports no hard limit and then refuses large values.
  for (rlim_t wanted = std::min(limit.rlim_max, plenty); wanted > limit.rlim_cur; wanted /= 2) {
    const rlimit raised{.rlim_cur = wanted, .rlim_max = limit.rlim_max};
    if (::setrlimit(RLIMIT_NOFILE, &raised) == 0) return static_cast<std::int64_t>(wanted);
  }
  return static_cast<std::int64_t>(std::min(limit.rlim_cur, plenty));
}

void reserve_descriptors(std::int64_t count) {
  constexpr std::int64_t most = 65'536;
  const int spare =
      ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, static_cast<int>(std::min(count, most) - 1));
  if (spare >= 0) ::close(spare);
}

}  // namespace tokenpace::net
