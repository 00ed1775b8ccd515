#include "gateway/techniques/cache/vectors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/random.h"

namespace tokenpace::gateway::cache {
namespace {

constexpr std::size_t sketch_bits = 256;

// Random changes of sign, each followed by a Walsh-Hadamard transform, make a random rotation.
Vector::Sketch sketch_of(std::span<const float> embedding) {
  std::vector<float> turned(std::bit_ceil(std::max(embedding.size(), sketch_bits)));
  std::ranges::copy(embedding, turned.begin());
  Random signs(1);
  for (int round = 0; round < 3; ++round) {
    for (float& part : turned) part = (signs.next() & 1U) != 0 ? part : -part;
    for (std::size_t span = 1; span < turned.size(); span *= 2) {
      for (std::size_t i = 0; i < turned.size(); ++i) {
        if ((i & span) != 0) continue;
        const float sum = turned[i] + turned[i + span];
        turned[i + span] = turned[i] - turned[i + span];
        turned[i] = sum;
      }
    }
  }
  Vector::Sketch sketch{};
  for (std::size_t i = 0; i < sketch_bits; ++i)
    sketch[i / 64] |= static_cast<std::uint64_t>(turned[i] > 0) << (i % 64);
  return sketch;
}

double product_of(const Vector& one, const Vector& other) {
  return std::inner_product(one.parts.begin(), one.parts.end(), other.parts.begin(), 0);
}

}  // namespace

std::optional<Vector> vector_of(std::span<const float> embedding) {
  float largest = 0;
  for (const float part : embedding) {
    if (!(std::abs(part) < 1e9F)) return std::nullopt;
    largest = std::max(largest, std::abs(part));
  }
  if (largest < 1e-9F || embedding.size() > Vector::most_dimensions) return std::nullopt;
  Vector made{.sketch = sketch_of(embedding)};
  made.parts.reserve(embedding.size());
  for (const float part : embedding)
    made.parts.push_back(static_cast<std::int8_t>(std::lround(127 * part / largest)));
  made.length = static_cast<float>(std::sqrt(product_of(made, made)));
  return made;
}

double similarity(const Vector& one, const Vector& other) {
  if (one.parts.size() != other.parts.size()) return 0;
  return product_of(one, other) / one.length / other.length;
}

// Compilers leave the instruction out by default, though every x86-64 since 2008 has it.
#ifdef __x86_64__
[[gnu::target("popcnt")]]
#endif
std::vector<std::size_t> nearest_sketches(std::span<const Vector::Sketch> sketches,
                                          const Vector::Sketch& wanted, std::size_t count) {
  std::vector<std::pair<int, std::size_t>> heap;  // the furthest first
  int furthest = sketch_bits + 1;
  for (std::size_t i = 0; i < sketches.size(); ++i) {
    const Vector::Sketch& each = sketches[i];
    const int distance =
        __builtin_popcountll(each[0] ^ wanted[0]) + __builtin_popcountll(each[1] ^ wanted[1]) +
        __builtin_popcountll(each[2] ^ wanted[2]) + __builtin_popcountll(each[3] ^ wanted[3]);
    if (distance >= furthest) continue;
    heap.emplace_back(distance, i);
    std::ranges::push_heap(heap);
    if (heap.size() <= count) continue;
    std::ranges::pop_heap(heap);
    heap.pop_back();
    furthest = heap.front().first;
  }
  std::vector<std::size_t> places;
  places.reserve(heap.size());
  for (const auto& [distance, place] : heap) places.push_back(place);
  return places;
}

}  // namespace tokenpace::gateway::cache
