#include "audio/g711.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

// A byte is a sign, three bits of exponent and four of mantissa, with some bits inverted.
namespace tokenpace::audio {
namespace {

constexpr unsigned mu_law_bias = 0x84;

std::int16_t expanded(unsigned char byte, Law law) {
  const unsigned code = byte ^ (law == Law::mu ? 0xFFU : 0xD5U);
  const unsigned exponent = (code >> 4U) & 7U;
  const unsigned mantissa = code & 15U;
  unsigned size = (mantissa << 4U) + 8;
  if (law == Law::mu) {
    size = (((mantissa << 3U) + mu_law_bias) << exponent) - mu_law_bias;
  } else if (exponent > 0) {
    size = (size + 0x100) << (exponent - 1);
  }
  return static_cast<std::int16_t>(static_cast<int>(size) * (code < 0x80 ? 1 : -1));
}

char compressed(std::int16_t sample, Law law) {
  const unsigned size = std::min(
      static_cast<unsigned>(std::abs(sample)) + (law == Law::mu ? mu_law_bias : 0), 0x7FFFU);
  const auto exponent = static_cast<unsigned>(std::bit_width(size >> 8U));
  const unsigned shift = law == Law::a && exponent == 0 ? 4 : exponent + 3;
  const unsigned code = (sample < 0 ? 0x80U : 0U) | (exponent << 4U) | ((size >> shift) & 15U);
  return static_cast<char>(code ^ (law == Law::mu ? 0xFFU : 0xD5U));
}

}  // namespace

std::vector<std::int16_t> from_g711(std::string_view bytes, Law law) {
  std::vector<std::int16_t> samples(bytes.size());
  std::ranges::transform(bytes, samples.begin(),
                         [&](unsigned char byte) { return expanded(byte, law); });
  return samples;
}

std::string to_g711(std::span<const std::int16_t> samples, Law law) {
  std::string bytes(samples.size(), '\0');
  std::ranges::transform(samples, bytes.begin(),
                         [&](std::int16_t sample) { return compressed(sample, law); });
  return bytes;
}

}  // namespace tokenpace::audio
