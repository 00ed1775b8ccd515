#include "gateway/techniques/cache/vetoes.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/words.h"

namespace tokenpace::gateway::cache {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view number_words =
    " zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
    "hundred thousand million billion dozen half quarter twice double triple first third fourth "
    "fifth sixth seventh eighth ninth tenth ";
constexpr std::string_view units_and_dates =
    " $ % + * / < > = ^ # dollar euro pound yen cent rupee franc peso usd eur gbp jpy chf percent "
    "second minute hour day week month year mm cm km meter metre kilometer kilometre mile inch "
    "foot "
    "feet yard mg kg gram kilogram ounce oz lb ton ml liter litre gallon cup celsius fahrenheit "
    "kelvin kb mb gb tb monday tuesday wednesday thursday friday saturday sunday weekend weekday "
    "january february march april june july august september october november december today "
    "tonight tomorrow yesterday morning afternoon evening night pm spring summer autumn winter ";
constexpr std::string_view negations =
    " not no never without cannot cant dont doesnt didnt wont isnt wasnt arent hasnt havent nor "
    "neither none nothing nobody nowhere unable except non ";
// In each row, a word on one side of the bar is opposed to those on the other.
constexpr std::string_view opposites =
    "enable activate allow permit start begin resume open|disable deactivate block stop end pause "
    "close cancel,on|off,in into inside|out outside,up|down,add create insert|remove delete drop,"
    "increase raise higher high more most maximum max upper|decrease reduce lower low less fewer "
    "least minimum min,buy purchase|sell,send sent outgoing|receive incoming,deposit|withdraw "
    "withdrawal,import|export,upload|download,upgrade|downgrade,encrypt|decrypt,encode|decode,"
    "include|exclude,accept approve|reject decline deny refuse,before earlier early previous last|"
    "after later late next,above over|below under,best better good|worst worse bad,cheap cheaper "
    "cheapest|expensive,fast faster fastest|slow slower slowest,big bigger biggest large larger "
    "largest long longer longest|small smaller smallest short shorter shortest,hot warm|cold cool,"
    "new newer newest|old older oldest,true right correct|false wrong,win|lose,lost|found,"
    "lend|borrow,credit|debit,push|pull,show|hide,public|private,north|south,east|west,"
    "ascending|descending,login|logout,arrive arrival|depart departure,domestic|international,"
    "physical|virtual,pros advantages|cons disadvantages,love|hate,always|sometimes,and|or";

struct ParsedQuestion {
  Words words;  // in lower case, without punctuation
  Words terms;  // the stems of those that carry meaning
  Words numbers, units;
  std::set<std::string> stems, names;
  std::map<std::string, std::string> directions;  // "from", by the term that follows it
  int negated = 0;
};

void add_word(ParsedQuestion& question, const std::string& word, bool after_a_minus) {
  const std::string_view singular = word.size() > 2 && word.ends_with('s')
                                        ? std::string_view(word).substr(0, word.size() - 1)
                                        : word;
  if (std::ranges::any_of(word, is_digit) || is_listed(word, number_words))
    question.numbers.push_back(after_a_minus ? "-" + word : word);
  if (is_listed(singular, units_and_dates) || is_listed(word, units_and_dates))
    question.units.emplace_back(singular);
  if (!is_word_byte(word[0])) return;
  const bool negates = word.ends_with("n't") || is_listed(word, negations);
  question.negated += negates ? 1 : 0;
  question.words.push_back(negates ? "not" : word);
  const std::string stem = stem_of(question.words.back());
  question.stems.insert(stem);
  if (!is_filler(word)) question.terms.push_back(stem);
}

ParsedQuestion read(std::string_view given) {
  const std::string text = replaced(std::string(given), "\u2019", "'");
  ParsedQuestion question;
  std::string_view earlier = ".";
  std::string direction;
  for (const std::string_view written : words_of(text)) {
    const std::string word = lower(written);
    add_word(question, word, earlier == "-");
    const bool opens_a_sentence = contains(".?!", std::exchange(earlier, written));
    if (is_listed(word, " from to into than ")) direction = word == "into" ? "to" : word;
    if (is_filler(word)) continue;
    if (!direction.empty()) question.directions[stem_of(word)] = std::exchange(direction, {});
    if (std::ranges::any_of(written.substr(opens_a_sentence ? 1 : 0), is_capital) ||
        contains(word, "_") || static_cast<unsigned char>(word[0]) >= 0x80)
      question.names.insert(stem_of(word));
  }
  return question;
}

// Each stem's sides: twice its row, plus one for the right.
const std::multimap<std::string, std::size_t>& sides() {
  static const auto table = [] {
    std::multimap<std::string, std::size_t> made;
    std::size_t side = 0;
    for (const std::string_view row : split(opposites, ',')) {
      for (const std::string_view half : split(row, '|')) {
        for (const std::string_view word : split(half, ' ')) made.emplace(stem_of(word), side);
        ++side;
      }
    }
    return made;
  }();
  return table;
}

std::set<std::size_t> sides_only_in(const ParsedQuestion& one, const ParsedQuestion& other) {
  std::set<std::size_t> found;
  for (const std::string& stem : one.stems) {
    if (other.stems.contains(stem)) continue;
    for (auto [side, end] = sides().equal_range(stem); side != end; ++side)
      found.insert(side->second);
  }
  return found;
}

bool undoes(const ParsedQuestion& one, const ParsedQuestion& other) {
  for (const std::string& stem : one.stems) {
    for (const std::string_view prefix :
         {"un", "dis", "de", "non", "in", "im", "ir", "il", "anti"}) {
      if (stem.size() >= prefix.size() + 3 && stem.starts_with(prefix) &&
          !other.stems.contains(stem) && other.stems.contains(stem.substr(prefix.size())))
        return true;
    }
  }
  return false;
}

bool are_opposed(const ParsedQuestion& one, const ParsedQuestion& other) {
  const std::set<std::size_t> theirs = sides_only_in(other, one);
  return undoes(one, other) || undoes(other, one) ||
         std::ranges::any_of(sides_only_in(one, other),
                             [&](std::size_t side) { return theirs.contains(side ^ 1U); });
}

Words those_in(const Words& words, const std::set<std::string>& wanted) {
  Words found;
  std::ranges::copy_if(words, std::back_inserter(found), [&](const std::string& word) {
    return wanted.contains(word) && std::ranges::count(found, word) == 0;
  });
  return found;
}

bool is_reordered(const Words& one, const Words& other) {
  return one != other && std::ranges::is_permutation(one, other);
}

bool differ_in_order(const ParsedQuestion& one, const ParsedQuestion& other) {
  return is_reordered(one.words, other.words) || is_reordered(one.terms, other.terms) ||
         those_in(one.terms, one.names) != those_in(other.terms, one.names) ||
         std::ranges::any_of(one.directions, [&](const auto& each) {
           const auto found = other.directions.find(each.first);
           return found != other.directions.end() && found->second != each.second;
         });
}

// No list has every name and opposite. Where two questions are otherwise the same, the few words
// that differ are what each is about.
bool differ_in_one_place(const ParsedQuestion& one, const ParsedQuestion& other) {
  constexpr std::size_t most_terms = 2;
  std::span<const std::string> ours = one.words;
  std::span<const std::string> theirs = other.words;
  for (; !ours.empty() && !theirs.empty() && ours.front() == theirs.front(); ours = ours.subspan(1))
    theirs = theirs.subspan(1);
  for (; !ours.empty() && !theirs.empty() && ours.back() == theirs.back();
       ours = ours.first(ours.size() - 1))
    theirs = theirs.first(theirs.size() - 1);
  const auto says_more = [](std::span<const std::string> words, const ParsedQuestion& than) {
    return std::ranges::any_of(words, [&](const std::string& word) {
      return (!is_filler(word) || is_listed(word, " from to ")) &&
             !than.stems.contains(stem_of(word));
    });
  };
  return std::max(ours.size(), theirs.size()) <= most_terms + 1 &&
         (says_more(ours, other) || says_more(theirs, one));
}

}  // namespace

std::optional<Veto> veto_between(std::string_view one, std::string_view other) {
  const ParsedQuestion a = read(one);
  const ParsedQuestion b = read(other);
  if (a.numbers != b.numbers) return Veto::number;
  if (a.units != b.units) return Veto::unit_or_date;
  if (a.negated != b.negated) return Veto::negation;
  if (are_opposed(a, b)) return Veto::opposite;
  if (!std::ranges::includes(b.stems, a.names) || !std::ranges::includes(a.stems, b.names))
    return Veto::name;
  if (differ_in_order(a, b) || differ_in_order(b, a)) return Veto::order;
  if (differ_in_one_place(a, b)) return Veto::wording;
  return std::nullopt;
}

}  // namespace tokenpace::gateway::cache
