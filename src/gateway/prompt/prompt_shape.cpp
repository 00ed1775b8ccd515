#include "gateway/prompt/prompt_shape.h"

#include <algorithm>

#include "base/hash.h"
#include "model/sharing.h"
#include "model/sizes.h"

namespace tokenpace::prompt {
namespace {

std::int64_t size_of(const Block& block) {
  const std::int64_t size = std::ssize(block.value.raw());
  return block.kind == Block::Kind::other ? std::min<std::int64_t>(size, bytes_of_a_picture) : size;
}

}  // namespace

PromptShape shape_of(std::span<const Block> blocks, std::uint64_t seed) {
  PromptShape shape;
  for (const Block& block : blocks) shape.bytes += size_of(block);
  shape.hashes.reserve(64);
  const std::span<const std::int64_t> lengths = prefix_lengths();
  std::uint64_t hash = seed;
  std::size_t place = 0;
  std::int64_t done = 0;
  for (const Block& block : blocks) {
    hash += static_cast<std::uint64_t>(block.role);
    std::string_view rest = block.value.raw();
    // A picture is shared whole or not at all.
    if (block.kind == Block::Kind::other) hash = hash_of(std::exchange(rest, {}), hash);
    const std::int64_t end = done + size_of(block);
    for (; place < lengths.size() && lengths[place] <= end; done = lengths[place++]) {
      const std::string_view piece = rest.substr(0, lengths[place] - done);
      rest.remove_prefix(piece.size());
      hash = hash_of(piece, hash);
      if (keeps_prefix(place, shape.bytes)) shape.hashes.push_back(hash);
    }
    hash = hash_of(rest, hash);
    done = end;
  }
  return shape;
}

}  // namespace tokenpace::prompt
