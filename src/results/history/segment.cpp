#include "results/history/segment.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "model/annotations.h"
#include "model/attempts.h"
#include "results/summary/budget_split.h"
#include "results/summary/verdict.h"

namespace tokenpace::history {
namespace {

constexpr double shortest_ms = 1e-3, codes_in_an_e_fold = 202;

// An effect is stored as its technique, with these bits above it.
enum EffectBit : std::uint8_t { applied = 8, cut_short, unpriced, won, has_ms, has_usd };

template <class T>
void put(std::string& out, T value) {
  out.append(std::bit_cast<std::array<char, sizeof(T)>>(value).data(), sizeof(T));
}

template <class T>
void put_size(std::string& out, const auto& list) {
  put(out, static_cast<T>(list.size()));
}

void put_text(std::string& out, std::string_view text) {
  put_size<std::uint32_t>(out, text);
  out += text;
}

Error damaged() {
  return {"the store's index of requests is damaged.",
          "Delete the rows of its table of segments. A gateway then makes them again."};
}

class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool ended() const { return rest_.empty(); }
  template <class T>
  Column<T> column(std::size_t count) {
    if (rest_.size() < count * sizeof(T)) throw damaged();
    return {std::to_address(std::exchange(rest_, rest_.substr(count * sizeof(T))).begin())};
  }
  template <class T>
  T next() {
    return column<T>(1)[0];
  }
  std::string_view text() {
    const auto size = next<std::uint32_t>();
    return {column<char>(size).bytes, size};
  }
  std::uint16_t place_among(std::size_t count) {
    const auto place = next<std::uint16_t>();
    if (place >= count) throw damaged();
    return place;
  }

 private:
  std::string_view rest_;
};

std::uint64_t tag_hash(std::string_view name, std::string_view value) {
  return hash_of(value, hash_of(name));
}

std::uint16_t bits_of(const Effect& effect, const Record& record) {
  results::TechniqueCounts one;
  one.add(effect, record);
  auto bits = static_cast<unsigned>(effect.technique);
  for (const auto& [bit, is_set] : {std::pair{applied, one.requests > 0},
                                    {cut_short, one.cut_short > 0},
                                    {unpriced, one.unpriced > 0},
                                    {won, one.won > 0},
                                    {has_ms, one.saved_ms.has_value()},
                                    {has_usd, one.saved_usd.has_value()}})
    bits |= is_set ? 1U << bit : 0;
  return static_cast<std::uint16_t>(bits);
}

Series::Effect read_effect(unsigned bits, std::size_t rows, Bytes& bytes) {
  const auto flag = [&](EffectBit bit) { return std::int64_t{bits >> bit & 1U}; };
  if ((bits & 0xFFU) >= names_of(Technique{}).size()) throw damaged();
  Series::Effect effect{static_cast<Technique>(bits & 0xFFU),
                        {flag(applied), flag(cut_short), flag(unpriced), flag(won)}};
  if (flag(has_ms) != 0) effect.saved_ms = bytes.column<float>(rows);
  if (flag(has_usd) != 0) effect.saved_usd = bytes.column<float>(rows);
  return effect;
}

Series read_series(Bytes& bytes, const SegmentRows& segment) {
  Series series{.kind = bytes.place_among(segment.kinds.size()),
                .tenant = bytes.place_among(segment.texts.size()),
                .tried = bytes.place_among(segment.texts.size()),
                .first_second = bytes.next<std::int64_t>(),
                .end = bytes.next<std::uint16_t>()};
  const bool priced = bytes.next<std::uint8_t>() != 0;
  const auto count = bytes.next<std::uint8_t>();
  const auto effects = bytes.column<std::uint16_t>(count);
  series.rows = bytes.column<std::uint64_t>(series.end);
  if (priced) series.cost_usd = bytes.column<float>(series.end);
  for (std::size_t i = 0; i < count; ++i)
    series.effects.push_back(read_effect(effects[i], series.end, bytes));
  return series;
}

Role role_of(const Conditions& conditions) {
  if (results::is_traced(conditions)) return Role::traced_task;
  return is_a_subrequest(conditions) ? Role::subrequest : Role::request;
}

Ending ending_of(Status status) {
  if (status == Status::ok) return Ending::ok;
  return status == Status::cancelled ? Ending::cancelled : Ending::failed;
}

}  // namespace

TimeCode code_of(std::optional<double> ms) {
  if (!(ms >= 0)) return 0;
  const double code = std::log(std::max(*ms / shortest_ms, 1.0)) * codes_in_an_e_fold;
  return static_cast<TimeCode>(std::min(code + 4, time_codes - 1.0));
}

double ms_at(double code) { return shortest_ms * std::exp((code - 4) / codes_in_an_e_fold); }

Row::Row(std::size_t place, TimeCode wait, TimeCode total, Ending ending, Judged judged,
         bool failed_over)
    : bits_(place << 16U | std::uint64_t{wait} << 30U | std::uint64_t{total} << 43U |
            static_cast<std::uint64_t>(ending) << 56U | static_cast<std::uint64_t>(judged) << 58U |
            static_cast<std::uint64_t>(failed_over) << 60U) {}

SegmentRows read_rows(std::string_view bytes) {
  Bytes rest(bytes);
  SegmentRows segment;
  segment.kinds.resize(rest.next<std::uint16_t>());
  for (Kind& kind : segment.kinds) {
    kind.result = rest.next<std::int64_t>();
    kind.role = rest.next<Role>();
    for (bool* flag : {&kind.stream, &kind.simulated}) *flag = rest.next<std::uint8_t>() != 0;
    for (std::string* text : {&kind.route, &kind.target, &kind.model, &kind.api, &kind.budget})
      *text = rest.text();
  }
  segment.texts.resize(rest.next<std::uint16_t>());
  for (std::string_view& text : segment.texts) text = rest.text();
  while (!rest.ended()) segment.series.push_back(read_series(rest, segment));
  return segment;
}

Places places_with_tag(std::string_view bytes, const std::string& name, const std::string& value) {
  const std::uint64_t wanted = tag_hash(name, value);
  Places found;
  for (Bytes rest(bytes); !rest.ended();) {
    const auto hash = rest.next<std::uint64_t>();
    const auto count = rest.next<std::uint16_t>();
    const auto places = rest.column<std::uint16_t>(count);
    for (std::size_t i = 0; hash == wanted && i < count; ++i)
      found[places[i] % found.size()] = true;
    if (hash >= wanted) break;
  }
  return found;
}

WallTime end_of(const Record& record) {
  return time_after(record.started_at, record.duration_ms.value_or(0));
}

std::int64_t second_of(WallTime at) {
  return std::chrono::floor<std::chrono::seconds>(at.time_since_epoch()).count();
}

std::vector<std::string_view> SegmentBuilder::fields() {
  return split(
      "result id started_at model api response_id status quota ttft_ms ttfo_ms total_ms tpot_ms "
      "tps "
      "max_gap_ms duration_ms stall_ms task_ms read_lag_ms timing_uncertain untimed cost_usd "
      "finish_reason attempts hedged tried tenant trace_id request_tags applied saved_ms saved_usd "
      "effects request_id",
      ' ');
}

SegmentBuilder::SegmentBuilder(store::SegmentInfo info, std::span<const ResultInfo> results)
    : segment_{std::move(info)} {
  segment_.info.first_id = segment_.info.first_second = INT64_MAX;
  segment_.info.last_second = INT64_MIN;
  for (const ResultInfo& result : results) {
    const std::optional<Budget> budget = result.conditions.parsed_budget();
    results_[result.index] = {&result.conditions, budget.value_or(Budget{}).clauses};
  }
}

// The model that was asked for comes first, since a failure lacks the one that a reply names.
std::uint16_t SegmentBuilder::kind_of(Result& result, const Record& record) {
  const Conditions& conditions = *result.conditions;
  const bool reached_a_model = conditions.target != no_target && conditions.target != cache_target;
  const std::string model =
      reached_a_model ? conditions.model.value_or(record.model.value_or("")) : "";
  const auto [place, added] = result.kinds.try_emplace(model, kinds_.size());
  if (added)
    kinds_.push_back({record.result, role_of(conditions), conditions.stream, conditions.simulated,
                      conditions.route.value_or(""), conditions.target, model, conditions.api,
                      conditions.budget.value_or("")});
  return place->second;
}

std::uint16_t SegmentBuilder::text_of(const std::optional<std::string>& text) {
  return text ? texts_.try_emplace(*text, texts_.size()).first->second : 0;
}

void SegmentBuilder::add(const Record& record) {
  const auto result = results_.find(record.result);
  if (result == results_.end()) return;
  store::SegmentInfo& info = segment_.info;
  const std::int64_t second = second_of(end_of(record));
  ++info.records;
  info.first_id = std::min(info.first_id, record.id);
  info.first_second = std::min(info.first_second, second);
  info.last_second = std::max(info.last_second, second);
  for (const auto* id : {&record.request_id, &record.response_id, &record.trace_id}) {
    if (*id) segment_.ids.push_back(store::id_entry(**id, record.id));
  }
  // A call that only spans tell of is none of the gateway's traffic.
  const Conditions& conditions = *result->second.conditions;
  if (!results::is_traced(conditions) || results::holds_tasks(conditions))
    add_row(result->second, record, second);
}

void SegmentBuilder::add_row(Result& result, const Record& record, std::int64_t second) {
  const auto place = static_cast<std::uint16_t>(record.id % store::ids_in_a_segment);
  for (const auto& [name, value] : with_request_tags({}, record.request_tags))
    tags_[tag_hash(name, value)].push_back(place);

  Key key{kind_of(result, record), text_of(record.tenant), text_of(record.tried),
          record.cost_usd.has_value()};
  const std::size_t first_amount = amounts_.size();
  const auto add_amount = [&](std::optional<double> amount) {
    if (amount) amounts_.push_back(static_cast<float>(*amount));
  };
  add_amount(record.cost_usd);
  for (const Effect& effect : effects_in(record)) {
    if (key.effects.size() == UINT8_MAX) break;
    key.effects.push_back(bits_of(effect, record));
    add_amount(effect.saved_ms);
    add_amount(effect.saved_usd);
  }
  const bool ok = record.status == Status::ok;
  Judged judged = Judged::not_at_all;
  if (const auto inside = results::is_inside_budget(record, *result.conditions, result.clauses))
    judged = *inside ? Judged::met : Judged::missed;
  const Row row(place, ok ? code_of(record.ttfo_ms ? record.ttfo_ms : record.ttft_ms) : 0,
                ok ? code_of(record.total_ms) : 0, ending_of(record.status), judged,
                has_failed_over(record));
  series_[key].push_back({second, row, first_amount, amounts_.size() - first_amount});
}

void SegmentBuilder::write_series(std::string& out, const Key& key,
                                  std::span<const Entry> entries) const {
  for (const std::uint16_t place : {key.kind, key.tenant, key.tried}) put(out, place);
  put(out, entries.front().second);
  put_size<std::uint16_t>(out, entries);
  put<std::uint8_t>(out, key.priced ? 1 : 0);
  put_size<std::uint8_t>(out, key.effects);
  for (const std::uint16_t effect : key.effects) put(out, effect);
  for (const Entry& entry : entries)
    put(out, entry.row.bits(entry.second - entries.front().second));
  for (std::size_t amount = 0; amount < entries.front().amounts; ++amount) {
    for (const Entry& entry : entries) put(out, amounts_[entry.first_amount + amount]);
  }
}

store::Segment SegmentBuilder::finish() && {
  std::string& out = segment_.rows;
  put_size<std::uint16_t>(out, kinds_);
  for (const Kind& kind : kinds_) {
    put(out, kind.result);
    put(out, kind.role);
    for (const bool flag : {kind.stream, kind.simulated}) put<std::uint8_t>(out, flag ? 1 : 0);
    for (const auto* text : {&kind.route, &kind.target, &kind.model, &kind.api, &kind.budget})
      put_text(out, *text);
  }
  std::vector<std::string_view> texts(texts_.size());
  for (const auto& [text, place] : texts_) texts.at(place) = text;
  put_size<std::uint16_t>(out, texts);
  for (const std::string_view text : texts) put_text(out, text);
  for (auto& [key, entries] : series_) {
    std::ranges::sort(entries, {},
                      [](const Entry& each) { return std::pair(each.second, each.row.place()); });
    for (auto first = entries.begin(); first != entries.end();) {
      const auto end = std::ranges::upper_bound(
          first, entries.end(), first->second + Row::most_seconds, {}, &Entry::second);
      write_series(out, key, {std::exchange(first, end), end});
    }
  }
  for (const auto& [hash, places] : tags_) {
    put(segment_.tags, hash);
    put_size<std::uint16_t>(segment_.tags, places);
    for (const std::uint16_t place : places) put(segment_.tags, place);
  }
  return std::move(segment_);
}

}  // namespace tokenpace::history
