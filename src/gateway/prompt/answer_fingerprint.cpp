#include "gateway/prompt/answer_fingerprint.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "base/words.h"

namespace tokenpace::prompt {

AnswerFingerprint fingerprint_of(std::string_view answer) {
  constexpr std::size_t most_bytes = 16'384, longest_short = 12, opening_terms = 24;
  const std::vector<std::string> terms = terms_of(answer.substr(0, most_bytes));
  std::set<std::uint32_t> hashes;
  std::set<std::string> facts;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const std::string& term = terms[i];
    const bool denies = term.ends_with("n't") || is_listed(term, " no not never cannot ");
    // Any long answer has a "not" somewhere.
    if (denies && i < opening_terms) facts.insert("not");
    if (is_digit(term[0])) facts.insert(term);
    if (!denies) hashes.insert(static_cast<std::uint32_t>(hash_of(term)));
  }
  // An answer such as "A" is all filler.
  if (terms.empty()) facts.insert(lower(trim(answer)));
  AnswerFingerprint fingerprint{.is_short = hashes.size() <= longest_short};
  std::ranges::copy_n(hashes.begin(),
                      std::min<std::ptrdiff_t>(std::ssize(hashes), AnswerFingerprint::most_terms),
                      std::back_inserter(fingerprint.terms));
  for (const std::string& fact : facts) fingerprint.facts = hash_of(fact, fingerprint.facts);
  return fingerprint;
}

bool agree(const AnswerFingerprint& one, const AnswerFingerprint& other) {
  if (one.facts != other.facts) return false;
  if (one.is_short || other.is_short) {
    return std::ranges::includes(one.terms, other.terms) ||
           std::ranges::includes(other.terms, one.terms);
  }
  std::vector<std::uint32_t> either;
  std::ranges::set_union(one.terms, other.terms, std::back_inserter(either));
  either.resize(std::min(either.size(), AnswerFingerprint::most_terms));
  const auto shared = std::ranges::count_if(either, [&](std::uint32_t term) {
    return std::ranges::binary_search(one.terms, term) &&
           std::ranges::binary_search(other.terms, term);
  });
  return 2 * shared >= std::ssize(either);
}

}  // namespace tokenpace::prompt
