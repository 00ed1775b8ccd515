#include "loadgen/workload/final_answer.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "loadgen/workload/pattern.h"
#include "loadgen/workload/unicode.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::string_view answer_dressing = " \t\n\"'`*_:()[]{}$#";

// A place where a reply names one of the possible answers.
struct Mention {
  std::size_t begin = 0, end = 0;
  std::size_t answer = 0;
  bool maybe_a_word = false;  // as in "A city" and "no doubt"
  bool denied = false;
  bool hedged = false;  // as in "A or B"
};

bool only_dressing(std::string_view text) {
  return text.find_first_not_of(answer_dressing) == std::string_view::npos;
}

// The ends of the phrases that announce an answer.
std::vector<Pattern::Match> announcements_in(std::string_view text) {
  static const Pattern phrase(
      R"((?i)\b(?:answer(?: to [^.:\n]{1,40}?)?|(?:correct|best|right) (?:option|choice)|label|verdict))"
      R"([ *_"]*(?:(?:is|(?:would|should|must|will) be)\b|[:=]))"
      R"(|\b(?:wait|actually)\b[^.\n]{0,20}?\bit(?:'s| is| should be| must be)\b)"
      R"(|\bfinal answer\b|\bI(?: would| will|'d|'ll)? (?:pick|choose|select|go with)\b|\\boxed\{|<answer>)");
  return phrase.all_in(text);
}

// The sentence that starts at or after this place.
Pattern::Match sentence_from(std::string_view text, std::size_t from) {
  const std::size_t begin = std::min(text.find_first_not_of(answer_dressing, from), text.size());
  return {begin, std::min({text.find('\n', begin), text.find(". ", begin), text.size()})};
}

void mark_denials_and_hedges(std::string_view text, std::vector<Mention>& mentions) {
  static const Pattern refutation(R"((?i)[*"')\]]* (?:is (?:wrong|incorrect|not)|isn't)\b)");
  static const Pattern alternative(R"((?i)[*"')\]]*(?:,? or | ?/ ?| and )[*"'(\[]*)");
  for (std::size_t i = 0; i < mentions.size(); ++i) {
    Mention& mention = mentions[i];
    mention.denied = is_denied(text, mention.begin) || refutation.starts(text.substr(mention.end));
    if (i == 0) continue;
    Mention& before = mentions[i - 1];
    const bool itself_a_word = mention.maybe_a_word &&
                               contains(text.substr(before.end, mention.begin - before.end), "and");
    if (before.answer != mention.answer && !itself_a_word &&
        alternative.matches(text.substr(before.end, mention.begin - before.end))) {
      before.hedged = mention.hedged = true;
    }
  }
}

// Is a word next, and not one that could follow an answer?
bool leads_a_word(std::string_view rest) {
  static const Pattern word(R"( +(?!(?:because|since|as|is|or)\b)[a-z])");
  return word.starts(rest);
}

// What may be a word counts only at the start, and "I think B" is still B.
const Mention* first_in(Pattern::Match sentence, std::string_view text,
                        const std::vector<Mention>& mentions) {
  const Mention* doubtful = nullptr;
  for (auto next = std::ranges::lower_bound(mentions, sentence.begin, {}, &Mention::begin);
       next != mentions.end() && next->begin < sentence.end; ++next) {
    if (next->denied || (next->maybe_a_word && next->begin != sentence.begin)) continue;
    if (!next->maybe_a_word || !leads_a_word(text.substr(next->end))) return &*next;
    doubtful = &*next;
  }
  return doubtful;
}

// The last that follows "the answer is", or comes before "is correct".
const Mention* announced(std::string_view text, const std::vector<Mention>& mentions) {
  static const Pattern affirmed(
      R"((?i)[*"')\]]* is (?:correct|the (?:(?:correct|right|best) (?:answer|option|choice)|answer))\b)");
  const Mention* last = nullptr;
  for (const Pattern::Match& phrase : announcements_in(text)) {
    if (const Mention* given = first_in(sentence_from(text, phrase.end), text, mentions))
      last = given;
  }
  for (const Mention& mention : mentions) {
    const bool later = last == nullptr || mention.begin > last->begin;
    if (later && !mention.denied && affirmed.starts(text.substr(mention.end))) last = &mention;
  }
  return last;
}

// For a reply that announces nothing.
const Mention* implied(const ModelAnswer& reply, const std::vector<Mention>& mentions) {
  static const Pattern ends_a_clause(
      R"((?i)[*"'`_]*(?:[.,;:!)\]\n]| ?$| -| \(| ?—| (?:because|since|as|overall)\b))");
  const std::string_view text = reply.text;
  const auto closes = [&](const Mention& mention) {
    return ends_a_clause.starts(text.substr(mention.end));
  };
  const auto opens_a_line = [&](const Mention& mention) {
    const std::string_view before = text.substr(0, mention.begin);
    return only_dressing(before.substr(before.rfind('\n') + 1));
  };
  const Mention& first = mentions.front();
  const Mention& last = mentions.back();
  const auto differs = [&](const Mention& mention) { return mention.answer != first.answer; };

  const bool ends_the_reply = text.find_first_not_of(std::string(answer_dressing) + ".!",
                                                     last.end) == std::string_view::npos;
  if (ends_the_reply && opens_a_line(last) && !reply.cut_short) return &last;
  // A reply that goes through the answers, one a line, has not chosen the first of them.
  const bool goes_through = std::ranges::any_of(
      mentions, [&](const Mention& mention) { return differs(mention) && opens_a_line(mention); });
  if (only_dressing(text.substr(0, first.begin)) && closes(first) &&
      (!goes_through || (opens_a_line(last) && !reply.cut_short))) {
    return &first;
  }
  if (reply.cut_short && std::ranges::any_of(mentions, differs)) return nullptr;
  // "It is positive, despite some negative remarks."
  const auto closing = std::find_if(mentions.rbegin(), mentions.rend(), closes);
  return closing == mentions.rend() ? &last : &*closing;
}

std::optional<std::size_t> final_among(const ModelAnswer& reply, std::vector<Mention> mentions) {
  if (const Mention* mention = announced(reply.text, mentions))
    return mention->hedged ? std::nullopt : std::optional(mention->answer);
  std::erase_if(mentions, [](const Mention& mention) {
    return mention.maybe_a_word || mention.denied || mention.hedged;
  });
  const Mention* mention = mentions.empty() ? nullptr : implied(reply, mentions);
  return mention == nullptr ? std::nullopt : std::optional(mention->answer);
}

}  // namespace

bool is_denied(std::string_view text, std::size_t begin) {
  static const Pattern denial(
      R"((?i)(?:\bnot|n't|\bneither|\bnor|\brather than|\binstead of|\bunlike)(?: an?| option)?[ *"'(\[]+$)");
  constexpr std::size_t look_back = 24;
  const std::size_t from = begin - std::min(begin, look_back);
  return denial.found_in(text.substr(from, begin - from));
}

std::span<const std::string> usual_labels_with(const std::string& label) {
  static const std::vector<std::vector<std::string>> sets{
      {"yes", "no"},
      {"true", "false"},
      {"valid", "invalid"},
      {"correct", "incorrect"},
      {"safe", "unsafe"},
      {"positive", "negative", "neutral"},
      {"entailment", "contradiction", "neutral"}};
  for (const std::vector<std::string>& set : sets) {
    if (std::ranges::count(set, label) > 0) return set;
  }
  return {};
}

std::optional<std::size_t> final_label(const ModelAnswer& answer,
                                       std::span<const std::string> labels) {
  const std::string text = folded(answer.text);
  std::vector<Mention> mentions;
  for (std::size_t at = 0; at < text.size();) {
    // The longest, so that "not spam" is not taken for "spam".
    Mention found{.begin = at, .end = at};
    for (std::size_t label = 0; label < labels.size(); ++label) {
      const std::size_t end = at + labels[label].size();
      if (end > found.end && text.compare(at, end - at, labels[label]) == 0 &&
          is_whole(text, at, end))
        found = {.begin = at, .end = end, .answer = label};
    }
    at = std::max(found.end, at + 1);
    if (found.end == found.begin) continue;
    found.maybe_a_word = (labels[found.answer] == "no" || labels[found.answer] == "a") &&
                         leads_a_word(std::string_view(text).substr(found.end));
    mentions.push_back(found);
  }
  mark_denials_and_hedges(text, mentions);
  // "Not valid" is "invalid".
  for (Mention& mention : mentions) {
    const std::span<const std::string> pair = usual_labels_with(labels[mention.answer]);
    if (!mention.denied || pair.size() != 2) continue;
    const auto opposite =
        std::ranges::find(labels, pair[pair[0] == labels[mention.answer] ? 1 : 0]);
    if (opposite == labels.end()) continue;
    mention.answer = opposite - labels.begin();
    mention.denied = false;
  }
  return final_among({text, answer.cut_short}, std::move(mentions));
}

std::optional<std::size_t> as_letter(std::string_view text) {
  static const Pattern letter(R"([a-z]\)?|\([a-z]\))");
  const std::string plain = bare(text);
  if (!letter.matches(plain)) return std::nullopt;
  return plain[plain.starts_with('(') ? 1 : 0] - 'a';
}

std::optional<std::size_t> final_letter(const ModelAnswer& answer) {
  static const Pattern letter(R"((?<!\w')(?:[A-Z](?!'[a-z])|[a-z](?=[)*,]|\.(?!\S)|$)))");
  const std::string text = typed(answer.text);
  if (const auto alone = as_letter(text)) return alone;
  std::vector<Mention> mentions;
  for (const auto& [begin, end] : letter.all_in(text)) {
    if (!is_whole(text, begin, end)) continue;
    const char c = text[begin];
    const std::string_view rest = std::string_view(text).substr(end);
    // Past J, or in lower case, a letter is more often a variable, as in f(x).
    static const Pattern opening(R"((?:^|\n) *$|(?:^|\W)\($)");
    const std::size_t from = begin - std::min<std::size_t>(begin, 2);
    const bool bracketed =
        rest.starts_with(')') &&
        (c <= 'Z' || opening.found_in(std::string_view(text).substr(from, begin - from)));
    mentions.push_back({.begin = begin,
                        .end = end,
                        .answer = static_cast<std::size_t>(to_lower(c) - 'a'),
                        .maybe_a_word = !bracketed && (c > 'J' || ((c == 'A' || c == 'I') &&
                                                                   leads_a_word(rest)))});
  }
  mark_denials_and_hedges(text, mentions);
  return final_among({text, answer.cut_short}, std::move(mentions));
}

std::optional<WrittenNumber> final_number(std::string_view reply) {
  static const Pattern power_of_a_unit(R"((?<=[A-Za-z])\^\{?[23]\b)");
  std::string plain(reply);
  for (const auto& [begin, end] : power_of_a_unit.all_in(reply))
    plain.replace(begin, end - begin, end - begin, ' ');
  const std::string_view text = plain;

  // As in "The answer is 42 (6 times 7)", but not before a sum or a numbered list of steps.
  static const Pattern result(R"([ *_:$]*(?:\\boxed\{)?-?(?:€|£)?\.?\d)");
  static const Pattern reason(R"( \(|,? (?:since|because|which)\b)");
  static const Pattern working(R"(=|\d *(?:[+*×÷]|[x/−-] |times|plus|minus|divided))");
  static const Pattern hedge(R"(\d,? or \$?-?\d[\d.,]*\W*$)");
  if (const auto phrases = announcements_in(text);
      !phrases.empty() && result.starts(text.substr(phrases.back().end))) {
    const auto [begin, end] = sentence_from(text, phrases.back().end);
    const std::string_view sentence = text.substr(begin, end - begin);
    const std::vector<Pattern::Match> reasons = reason.all_in(sentence);
    const std::string_view claim = sentence.substr(0, reasons.empty() ? end : reasons[0].begin);
    if (hedge.found_in(claim)) return std::nullopt;
    const std::vector<WrittenNumber> stated = numbers_in(claim);
    const bool goes_on =
        contains(sentence, ") =") || (stated.size() > 1 && working.found_in(claim));
    if (!stated.empty() && !goes_on) return stated[0];
  }
  const std::vector<WrittenNumber> all = numbers_in(text);
  return all.empty() || hedge.found_in(text) ? std::nullopt : std::optional(all.back());
}

std::optional<std::string_view> conclusion_of(std::string_view text) {
  static const Pattern phrase(
      R"((?i)\bfinal answer[ *_]*(?:is\b|:)|\b(?:so|thus|therefore|hence),? the (?:correct )?answer is\b)"
      R"(|\n[ *_#]*answer[ *_]*:|<answer>)");
  const std::vector<Pattern::Match> phrases = phrase.all_in(text);
  if (phrases.empty() || bare(text.substr(phrases.back().end)).empty()) return std::nullopt;
  return text.substr(phrases.back().end);
}

}  // namespace tokenpace::loadgen
