#pragma once

// Derives a run's id from its content. The id is the same on every machine and in every version.

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/random.h"

namespace tokenpace::inline base {

class Digest {
 public:
  Digest& add(std::string_view text) {
    for (const char c : text) state_ = (state_ ^ static_cast<unsigned char>(c)) * prime;
    state_ *= prime;
    return *this;
  }
  [[nodiscard]] std::string id() const {
    return fmt::format("{:010x}", Random(state_).next() >> 24U);
  }

 private:
  static constexpr std::uint64_t prime = 0x100000001B3;  // FNV-1a's
  std::uint64_t state_ = 0xCBF29CE484222325;
};

}  // namespace tokenpace::inline base
