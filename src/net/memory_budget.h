#pragma once

// A limit on the bytes that requests and replies hold at once, shared among threads and tenants.

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace tokenpace::net {

// A tenant may hold only a multiple of what is still free. One alone can therefore use most of the
// budget, and several always leave some for the next.
class MemoryBudget {
 public:
  // Less than this is not counted, so that an ordinary call takes no lock. The limit on connections
  // bounds it.
  static constexpr std::size_t uncounted_bytes = 32'768;
  static constexpr std::size_t large_bytes = std::size_t{2} << 20U;

  // Later stages of a request may take more.
  enum class Use : std::uint8_t { request, reply, finished_reply };

  explicit MemoryBudget(std::size_t limit) : limit_(limit) {}

  [[nodiscard]] std::size_t used();

 private:
  friend class Reservation;

  bool try_add(std::uint64_t tenant, std::size_t bytes, std::size_t times_the_free);
  void add(std::uint64_t tenant, std::size_t bytes);
  void remove(std::uint64_t tenant, std::size_t bytes);

  std::size_t limit_, used_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::size_t> held_;
};

// One holder's part of a budget, released on destruction. Without a budget, anything fits.
class Reservation {
 public:
  Reservation() = default;
  Reservation(MemoryBudget* budget, std::uint64_t tenant) : budget_(budget), tenant_(tenant) {}
  ~Reservation() { resize(0); }
  Reservation(Reservation&& other) noexcept { swap(other); }
  Reservation& operator=(Reservation&& other) noexcept {
    Reservation(std::move(other)).swap(*this);
    return *this;
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  // Where it returns false, nothing has changed.
  [[nodiscard]] bool try_resize(std::size_t bytes, MemoryBudget::Use use) {
    return is_uncounted(bytes) || change(bytes, &use);
  }
  void resize(std::size_t bytes) {  // for bytes that are held already
    if (!is_uncounted(bytes)) change(bytes, nullptr);
  }

  [[nodiscard]] bool empty() const { return bytes_ == 0; }
  [[nodiscard]] Reservation another() const { return {budget_, tenant_}; }  // an empty one

 private:
  [[nodiscard]] bool is_uncounted(std::size_t bytes) const {
    return budget_ == nullptr || (bytes_ == 0 && bytes < MemoryBudget::uncounted_bytes);
  }
  bool change(std::size_t bytes, const MemoryBudget::Use* use);
  void swap(Reservation& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(tenant_, other.tenant_);
    std::swap(bytes_, other.bytes_);
  }

  MemoryBudget* budget_ = nullptr;
  std::uint64_t tenant_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace tokenpace::net
