#pragma once
// Estimates of a prompt's size, where no tokenizer has counted it.

#include <cstdint>

namespace tokenpace::inline model {

constexpr std::int64_t bytes_per_token = 4;
constexpr std::int64_t bytes_of_a_picture = 4'000;  // what an image or a file counts for, at most

constexpr std::int64_t tokens_in(std::int64_t bytes) {
  return (bytes + bytes_per_token - 1) / bytes_per_token;
}

}  // namespace tokenpace::inline model
