#include "gateway/techniques/compression/excerpt.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "gateway/prompt/prompt_view.h"
#include "gateway/techniques/compression/tidy.h"

namespace tokenpace::gateway::compression {
namespace {

constexpr std::size_t fewest_passages = 4;

// Each ends at a blank line, or at the first line or sentence that makes it long enough.
std::vector<std::string_view> passages_of(std::string_view text) {
  constexpr std::size_t shortest = 60, usual = 240;
  std::vector<std::string_view> found;
  std::size_t from = 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    const bool ends_line = text[at] == '\n';
    const bool ends = ends_line || (text[at] == ' ' && contains(".!?", text.substr(at - 1, 1)));
    const std::size_t least = ends_line && text[at - 1] == '\n' ? shortest : usual;
    if (!ends || at - from < (ends_line ? least : 2 * usual)) continue;
    found.push_back(text.substr(from, at + 1 - from));
    from = at + 1;
  }
  if (from < text.size()) found.push_back(text.substr(from));
  return found;
}

std::vector<double> scores_of(std::span<const std::string_view> passages,
                              std::string_view question) {
  constexpr double saturation = 1.2, length_weight = 0.75;
  std::map<std::string, std::map<std::size_t, double>> counts;  // by term, then passage
  for (std::string& term : terms_of(question)) counts[std::move(term)];
  std::vector<double> lengths;
  for (const std::string_view passage : passages) {
    const std::vector<std::string> terms = terms_of(passage);
    for (const std::string& term : terms) {
      if (const auto found = counts.find(term); found != counts.end())
        ++found->second[lengths.size()];
    }
    lengths.push_back(static_cast<double>(terms.size()));
  }
  const auto all = static_cast<double>(passages.size());
  const double mean = std::reduce(lengths.begin(), lengths.end()) / all;
  std::vector<double> scores(passages.size());
  for (const auto& [term, in] : counts) {
    // A word that most passages have tells none apart.
    const auto having = static_cast<double>(in.size());
    const double rarity = std::max(std::log((all - having + 0.5) / (having + 0.5)), 0.0);
    for (const auto& [index, count] : in) {
      const double damping =
          saturation * (1 - length_weight + (length_weight * lengths[index] / mean));
      scores[index] += rarity * count * (saturation + 1) / (count + damping);
    }
  }
  return scores;
}

// Empty where all should stay.
std::vector<bool> chosen(std::span<const std::string_view> passages, std::string_view question,
                         double keep) {
  if (passages.size() < fewest_passages) return {};
  const std::vector<double> own = scores_of(passages, question);
  const double best = std::ranges::max(own);
  if (best == 0) return {};
  // What stands beside a match often completes it, and a first passage may be a heading.
  std::vector<std::pair<double, std::size_t>> ranked;
  double room = 0;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const double beside = std::max(own[i == 0 ? i : i - 1], own[std::min(i + 1, own.size() - 1)]);
    ranked.emplace_back(-std::max({own[i], beside / 3, i == 0 ? best / 2 : 0}), i);
    room += keep * static_cast<double>(passages[i].size());
  }
  std::ranges::sort(ranked);
  std::vector<bool> kept(passages.size());
  for (const auto& [score, index] : ranked) {
    // A tie with the best is never broken by chance.
    if (room <= 0 && own[index] < 0.8 * best) continue;
    kept[index] = true;
    room -= static_cast<double>(passages[index].size());
  }
  return kept;
}

std::string joined(std::span<const std::string_view> passages, const std::vector<bool>& kept,
                   bool as_items) {
  std::string out;
  const auto add = [&](std::string_view text) {
    out.append(as_items && !out.empty() ? "," : "").append(text);
  };
  for (std::size_t i = 0; i < passages.size();) {
    const std::size_t from = i;
    while (i < passages.size() && !kept[i]) ++i;
    if (i == from) {
      add(passages[i++]);
    } else if (as_items) {
      add(fmt::format(R"("[{} left out]")", count_of(static_cast<std::int64_t>(i - from), "item")));
    } else {
      add("[... left out ...]\n");
    }
  }
  return out;
}

JsonSpan longest_list(JsonSpan value) {
  JsonSpan longest = value.is_array() ? value : JsonSpan();
  for (const auto& [name, member] : value.members()) {
    const JsonSpan inner = longest_list(member);
    if (inner.raw().size() > longest.raw().size()) longest = inner;
  }
  return longest;
}

}  // namespace

std::string excerpt_of(std::string_view text, std::string_view question, double keep) {
  const bool json = is_json(text);
  const JsonSpan list = json ? longest_list(JsonSpan(trim(text))) : JsonSpan();
  std::vector<std::string_view> passages;
  const bool is_schema = contains_any(text, {"\"$schema\"", "\"$ref\"", "\"properties\":{"});
  if (json && !is_schema) {
    for (const JsonSpan item : list.items()) passages.push_back(item.raw());
  } else if (!json && !looks_like_code(text)) {
    passages = passages_of(text);
  }
  const std::vector<bool> kept = chosen(passages, question, keep);
  if (kept.empty()) return std::string(text);
  std::string made = joined(passages, kept, json);
  if (json) made = prompt::edited(text, {{list, "[" + made + "]"}});
  return made.size() < text.size() ? made : std::string(text);
}

}  // namespace tokenpace::gateway::compression
