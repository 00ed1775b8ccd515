#pragma once

// Turns hashes into ones that nobody can test a guess against.

#include <cstdint>
#include <span>

namespace tokenpace::net {

// Encrypts each with a key that is random, the same throughout the process, and never stored.
void salt_hashes(std::span<std::uint64_t> hashes);

}  // namespace tokenpace::net
