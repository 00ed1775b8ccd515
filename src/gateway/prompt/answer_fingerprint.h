#pragma once

// A compact summary of an answer's words, to tell whether another answer says the same.

#include <cstdint>
#include <string_view>
#include <vector>

namespace tokenpace::prompt {

struct AnswerFingerprint {
  static constexpr std::size_t most_terms = 64;

  std::vector<std::uint32_t> terms;  // the lowest hashes, rising
  std::uint64_t facts = 0;           // a hash of its numbers, and of whether it says no
  bool is_short = false;
};

AnswerFingerprint fingerprint_of(std::string_view answer);

// They have the same facts, and half their words in common. Of a short answer, each word counts.
bool agree(const AnswerFingerprint& one, const AnswerFingerprint& other);

}  // namespace tokenpace::prompt
