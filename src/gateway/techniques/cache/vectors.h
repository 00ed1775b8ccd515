#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tokenpace::gateway::cache {

// An embedding in a byte for each dimension, with a sketch that is quicker still to compare.
struct Vector {
  static constexpr std::size_t most_dimensions = 8'192;
  // The side of 256 fixed planes on which it lies. The bits that two differ in follow their angle.
  using Sketch = std::array<std::uint64_t, 4>;

  std::vector<std::int8_t> parts;
  float length = 0;
  Sketch sketch{};
};

std::optional<Vector> vector_of(std::span<const float> embedding);  // nothing for a senseless one
double similarity(const Vector& one, const Vector& other);          // the cosine

// The places of the `count` sketches that are nearest, in no order.
std::vector<std::size_t> nearest_sketches(std::span<const Vector::Sketch> sketches,
                                          const Vector::Sketch& wanted, std::size_t count);

}  // namespace tokenpace::gateway::cache
