#pragma once

// Asks the processor to fetch memory that is about to be used.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tokenpace::inline base {

// It reads nothing, so the memory may have been freed.
inline void prefetch(const void* start, std::size_t size) {
  constexpr std::size_t cache_line = 64;
  const auto* bytes = static_cast<const char*>(start);
  for (std::size_t at = 0; at < size; at += cache_line) __builtin_prefetch(bytes + at);
  if (size > 0) __builtin_prefetch(bytes + size - 1);
  asm volatile("");  // GCC would drop a call that has no other effect
}

// Pieces of memory that are fetched all at once, where following the pointers between them would
// wait for each in turn. Those that do not fit are left out.
class PrefetchList {
 public:
  void add(const void* start, std::size_t size) {
    if (count_ < ranges_.size()) ranges_.at(count_++) = {start, size};
  }
  template <class T>
  void add(const T& object) {
    add(&object, sizeof(T));
  }
  // From one member of an object to a later one.
  template <class First, class Last>
  void add_between(const First& first, const Last& last) {
    add(&first,
        reinterpret_cast<std::uintptr_t>(&last + 1) - reinterpret_cast<std::uintptr_t>(&first));
  }
  void clear() { count_ = 0; }

  void fetch() const {
    for (const auto& [start, size] : std::span(ranges_).first(count_)) prefetch(start, size);
  }

 private:
  struct Range {
    const void* start = nullptr;
    std::size_t size = 0;
  };

  std::size_t count_ = 0;
  std::array<Range, 18> ranges_{};
};

}  // namespace tokenpace::inline base
