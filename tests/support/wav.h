#pragma once
// WAV files of a tone between two silences, as different programs save them.

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>

namespace tokenpace {

struct Wav {
  static constexpr std::uint32_t integers = 1, floats = 3, mu_law = 7;

  std::uint32_t rate = 24'000, channels = 1, bits = 16, tag = integers;
  bool extensible = false;
  std::optional<std::uint32_t> length;  // what the header says, in place of the true one

  static std::string number(std::uint32_t value, std::uint32_t bytes) {
    std::string out;
    for (; bytes > 0; --bytes, value >>= 8U) out += static_cast<char>(value & 0xFFU);
    return out;
  }

  [[nodiscard]] std::uint32_t code(double level) const {
    if (tag == floats) return std::bit_cast<std::uint32_t>(static_cast<float>(level));
    if (tag == mu_law) {
      const auto biased = static_cast<std::uint32_t>(std::abs(level) * 32'768) + 132;
      const auto exponent = static_cast<std::uint32_t>(std::ilogb(biased)) - 7;
      return ~((level < 0 ? 0x80U : 0) | (exponent << 4U) | ((biased >> (exponent + 3)) & 15U));
    }
    const long whole = std::lround(std::ldexp(level, static_cast<int>(bits) - 1));
    return static_cast<std::uint32_t>(bits == 8 ? whole + 128 : whole);
  }

  // The tone is of 400 Hz, at half of full scale.
  [[nodiscard]] std::string samples(double before_ms, double tone_ms, double after_ms) const {
    std::string out;
    for (long i = 0; i < std::lround((before_ms + tone_ms + after_ms) * rate / 1e3); ++i) {
      const double ms = static_cast<double>(i) * 1e3 / rate;
      const bool sounds = ms >= before_ms && ms < before_ms + tone_ms;
      const double level = sounds ? 0.5 * std::sin(2 * std::numbers::pi * 0.4 * ms) : 0;
      for (std::uint32_t channel = 0; channel < channels; ++channel)
        out += number(code(level), bits / 8);
    }
    return out;
  }

  [[nodiscard]] std::string file(double before_ms, double tone_ms, double after_ms) const {
    const std::uint32_t frame = channels * bits / 8;
    std::string format = number(extensible ? 0xFFFE : tag, 2) + number(channels, 2) +
                         number(rate, 4) + number(rate * frame, 4) + number(frame, 2) +
                         number(bits, 2);
    if (extensible) {
      format += number(22, 2) + number(bits, 2) + number(0, 4) + number(tag, 4) +
                std::string("\0\0\x10\0\x80\0\0\xAA\0\x38\x9B\x71", 12);
    }
    const std::string data = samples(before_ms, tone_ms, after_ms);
    const auto size = [&](std::size_t real) {
      return number(length.value_or(static_cast<std::uint32_t>(real)), 4);
    };
    return "RIFF" + size(20 + format.size() + data.size()) + "WAVEfmt " +
           number(static_cast<std::uint32_t>(format.size()), 4) + format + "data" +
           size(data.size()) + data;
  }
};

}  // namespace tokenpace
