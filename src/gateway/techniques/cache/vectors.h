#pragma once

// Quantised embeddings, and the search for the nearest ones.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tokenpace::gateway::cache {

// An embedding in a byte for each dimension, with a sketch that is quicker still to compare.
struct Vector {
  static constexpr std::size_t most_dimensions = 8'192;
  // One bit for each of 256 fixed planes: the side that the vector lies on. The Hamming distance
  // between two sketches tracks the angle between their vectors.
  using Sketch = std::array<std::uint64_t, 4>;

  std::vector<std::int8_t> parts;
  float length = 0;
  Sketch sketch{};
};

std::optional<Vector> vector_of(std::span<const float> embedding);  // nothing for an invalid one
double similarity(const Vector& one, const Vector& other);          // the cosine

// The places of the `count` sketches that are nearest, in no order.
std::vector<std::size_t> nearest_sketches(std::span<const Vector::Sketch> sketches,
                                          const Vector::Sketch& wanted, std::size_t count);

}  // namespace tokenpace::gateway::cache
