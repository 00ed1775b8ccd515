#include "loadgen/workload/pattern.h"

#include <boost/regex.hpp>

namespace tokenpace::loadgen {

struct Pattern::Compiled {
  boost::regex regex;
};

Pattern::Pattern(std::string_view expression)
    : compiled_(std::make_shared<Compiled>(Compiled{{expression.begin(), expression.end()}})) {}

bool Pattern::matches(std::string_view text) const {
  return boost::regex_match(text.begin(), text.end(), compiled_->regex, boost::match_single_line);
}

bool Pattern::found_in(std::string_view text) const {
  return boost::regex_search(text.begin(), text.end(), compiled_->regex, boost::match_single_line);
}

bool Pattern::starts(std::string_view text) const {
  return boost::regex_search(text.begin(), text.end(), compiled_->regex,
                             boost::match_single_line | boost::match_continuous);
}

std::vector<Pattern::Match> Pattern::all_in(std::string_view text) const {
  using Matches = boost::regex_iterator<std::string_view::const_iterator>;
  std::vector<Match> all;
  for (Matches match(text.begin(), text.end(), compiled_->regex, boost::match_single_line), end;
       match != end; ++match) {
    const auto begin = static_cast<std::size_t>(match->position());
    all.push_back({begin, begin + static_cast<std::size_t>(match->length())});
  }
  return all;
}

bool is_pattern(std::string_view expression) {
  return boost::regex(expression.begin(), expression.end(), boost::regex::no_except).status() == 0;
}

}  // namespace tokenpace::loadgen
