#pragma once
// Perl-style regular expressions, without Boost.Regex's slow header.

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

namespace tokenpace::loadgen {

// Throws std::runtime_error for an expression that is not valid, or too costly to match.
class Pattern {
 public:
  struct Match {
    std::size_t begin, end;
  };

  explicit Pattern(std::string_view expression);

  // In each, ^ and $ stand for the ends of the whole text.
  [[nodiscard]] bool matches(std::string_view text) const;  // all of it
  [[nodiscard]] bool found_in(std::string_view text) const;
  [[nodiscard]] bool starts(std::string_view text) const;
  [[nodiscard]] std::vector<Match> all_in(std::string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

bool is_pattern(std::string_view expression);

}  // namespace tokenpace::loadgen
