#pragma once
// G.711, the telephone's encoding: one byte for each sample, 8,000 times a second.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::audio {

enum class Law : std::uint8_t { mu, a };
constexpr int g711_rate = 8'000;

std::vector<std::int16_t> from_g711(std::string_view bytes, Law law);
std::string to_g711(std::span<const std::int16_t> samples, Law law);

}  // namespace tokenpace::audio
