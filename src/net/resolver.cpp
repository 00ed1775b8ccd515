#include "net/resolver.h"

#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

#include "base/text.h"

#include "base/url.h"

namespace tokenpace::net {
namespace {

constexpr Duration remembered_for = 60s;

Resolution resolve_with(int flags, const std::string& host, std::uint16_t port) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int code = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (code != 0) return {.error = "cannot resolve " + host + ": " + lower(::gai_strerror(code))};
  Resolution resolution;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address =
        resolution.addresses.emplace_back(SocketAddress{.size = entry->ai_addrlen});
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  ::freeaddrinfo(found);
  return resolution;
}

}  // namespace

Resolution resolve(const std::string& host, std::uint16_t port) {
  const Instant start = now();
  Resolution resolution = resolve_with(0, host, port);
  resolution.took = now() - start;
  return resolution;
}

struct Resolver::State {
  std::mutex mutex;
  Loop* loop = nullptr;  // null once the resolver is gone; written under the mutex
  std::string host;
  std::uint16_t port = 0;
  bool numeric = false;
  Resolution known;
  Instant known_until;
  std::vector<Callback> waiting;

  void answer(const Resolution& resolution) {
    for (const Callback& callback : std::exchange(waiting, {})) {
      if (loop != nullptr) callback(resolution);
    }
  }
};

Resolver::Resolver(Loop& loop, std::string host, std::uint16_t port)
    : state_(std::make_shared<State>()) {
  state_->loop = &loop;
  if (Url{.host = host}.is_loopback()) loop.share_machine();
  state_->known = resolve_with(AI_NUMERICHOST, host, port);
  state_->numeric = !state_->known.addresses.empty();
  state_->host = std::move(host);
  state_->port = port;
}

Resolver::~Resolver() {
  const std::scoped_lock lock(state_->mutex);
  state_->loop = nullptr;
  state_->waiting.clear();
}

void Resolver::lookup(Callback callback) {
  state_->waiting.push_back(std::move(callback));
  if (state_->waiting.size() > 1) return;
  if (state_->numeric || now() < state_->known_until) {
    state_->loop->post([state = state_] { state->answer(state->known); });
    return;
  }
  // getaddrinfo cannot be cancelled, so nothing ever waits for this thread.
  std::thread([state = state_] {
    const Resolution found = resolve(state->host, state->port);
    const std::scoped_lock lock(state->mutex);
    if (state->loop == nullptr) return;
    state->loop->post([state, found] {
      state->known = {.addresses = found.addresses};
      if (found.error.empty()) state->known_until = now() + remembered_for;
      state->answer(found);
    });
  }).detach();
}

void Resolver::prefer(const SocketAddress& address) {
  std::ranges::partition(state_->known.addresses, [&](const SocketAddress& other) {
    return other.size == address.size &&
           std::memcmp(&other.storage, &address.storage, address.size) == 0;
  });
}

void Resolver::forget() { state_->known_until = {}; }

}  // namespace tokenpace::net
