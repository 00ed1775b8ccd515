#include "results/query/dimension.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "model/annotations.h"
#include "results/summary/budget_split.h"

namespace tokenpace::results {
namespace {

namespace chrono = std::chrono;

std::int64_t whole(const Value& value) { return std::get<std::int64_t>(value); }

std::string plain_text(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : json_text(value);
}

// A request that failed has no count from the server.
std::optional<std::int64_t> length_of(const Record& record) {
  return record.input_tokens ? record.input_tokens : record.asked_input_tokens;
}

std::string range_text(std::int64_t low, std::int64_t high) {
  return low == high ? format_count(low) : format_count(low) + "–" + format_count(high);
}

Dimension of_length(std::string name, std::function<Value(std::int64_t)> value) {
  return {.name = std::move(name),
          .fields = {"input_tokens", "asked_input_tokens"},
          .value =
              [value = std::move(value)](const Origin& /*origin*/, const Record& record) {
                const auto length = length_of(record);
                return length ? value(*length) : Value{};
              },
          .text = plain_text};
}

Dimension length_buckets() {
  constexpr std::int64_t shortest = 128;
  Dimension buckets = of_length("length", [](std::int64_t tokens) {
    return tokens < shortest ? 0 : static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(tokens));
  });
  buckets.text = [](const Value& low) {
    return range_text(whole(low), whole(low) == 0 ? shortest - 1 : whole(low) + (whole(low) - 1));
  };
  buckets.text_is_value = true;
  return buckets;
}

Dimension length_quartiles(const std::shared_ptr<Quartiles>& found) {
  Dimension quartiles = of_length("quartile", [found](std::int64_t tokens) {
    return std::int64_t{std::ranges::lower_bound(found->ends, tokens) - found->ends.begin()};
  });
  quartiles.text = [found](const Value& value) {
    const auto& [counts, ends] = *found;
    const std::int64_t quartile = whole(value);
    if (counts.empty()) return std::string();
    const auto first = quartile == 0 ? counts.begin() : counts.upper_bound(ends.at(quartile - 1));
    const std::int64_t longest = quartile < 3 ? ends.at(quartile) : counts.rbegin()->first;
    // Equal lengths are never split, so one slice may stand for several quartiles.
    std::int64_t last = quartile;
    while (last < 3 && (last < 2 ? ends.at(last + 1) : counts.rbegin()->first) == longest) ++last;
    return fmt::format("Q{} ({})", range_text(quartile + 1, last + 1),
                       range_text(first == counts.end() ? longest : first->first, longest));
  };
  quartiles.text_is_value = true;
  return quartiles;
}

std::optional<Dimension> of_time(const std::string& name, const Vocabulary& vocabulary) {
  const auto make = [&](Duration period, auto value) {
    return Dimension{.name = name,
                     .fields = {"started_at"},
                     .value =
                         [value, offset = vocabulary.utc_offset](const Origin& /*origin*/,
                                                                 const Record& record) {
                           const WallTime at = record.started_at;
                           return Value{static_cast<std::int64_t>(value(
                               offset ? at + chrono::floor<chrono::seconds>(offset(at)) : at))};
                         },
                     .text_is_value = name != "hour",
                     .period = period};
  };
  const auto day_of = [](WallTime time) { return chrono::floor<chrono::days>(time); };
  std::optional<Dimension> found;
  if (name == "hour") {
    found = make(1h, [=](WallTime time) { return (time - day_of(time)) / 1h; });
    found->text = [](const Value& hour) { return fmt::format("{:02}:00", whole(hour)); };
  } else if (name == "weekday") {
    found = make(24h, [=](WallTime time) { return chrono::weekday(day_of(time)).iso_encoding(); });
    found->choices = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
    found->text = [days = found->choices](const Value& day) { return days.at(whole(day) - 1); };
  } else if (name == "day") {
    found = make(24h, [=](WallTime time) { return day_of(time).time_since_epoch().count(); });
    found->text = [](const Value& day) {
      return format_time(WallTime(chrono::days(whole(day)))).substr(0, 10);
    };
  }
  return found;
}

template <class T>
Value field_at(const T& object, std::size_t place) {
  Value value;
  T::fields(object,
            [&, index = std::size_t{0}](std::string_view /*name*/, const auto& field) mutable {
              if (index++ == place) value = to_value(field);
            });
  return value;
}

template <class T>
std::vector<std::string> choices_of(const T& /*field*/) {
  if constexpr (std::is_enum_v<T>) {
    constexpr auto names = names_of(T{});
    return {names.begin(), names.end()};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {"true", "false"};
  } else {
    return {};
  }
}

template <class T>
std::vector<std::string> choices_of(const std::optional<T>& /*field*/) {
  return choices_of(T{});
}

// Adds every name that it passes to `known`.
template <class T>
std::optional<Dimension> field_of(const std::string& name, std::vector<std::string>& known) {
  std::optional<Dimension> found;
  const T any;
  T::fields(any, [&, place = std::size_t{0}](std::string_view own, const auto& field) mutable {
    known.emplace_back(own);
    const std::size_t at = place++;
    if (own != name && own != name + "_ms" && own != "max_" + name + "_ms") return;
    found = {.name = std::string(own), .text = plain_text, .choices = choices_of(field)};
    if constexpr (std::is_same_v<T, Record>) {
      found->fields = {own};
      found->value = [at](const Origin& /*origin*/, const Record& record) {
        return field_at(record, at);
      };
    } else {
      found->value = [at, own](const Origin& origin, const Record& /*record*/) {
        return origin.info->conditions.knows(own) ? field_at(origin.info->conditions, at) : Value{};
      };
    }
  });
  return found;
}

Dimension of_the_run(std::string name, std::function<Value(const Run&)> value) {
  return {
      .name = std::move(name),
      .value = [value = std::move(value)](const Origin& origin,
                                          const Record& /*record*/) { return value(*origin.run); },
      .text = plain_text};
}

Dimension tag(const std::string& key, std::string name, const Vocabulary& vocabulary) {
  if (!vocabulary.tags.contains(key)) {
    const std::vector<std::string> tags(vocabulary.tags.begin(), vocabulary.tags.end());
    throw Error(fmt::format("none of these runs has a tag \"{}\".", key),
                tags.empty() ? "They have no tags: give a run one with --tag KEY=VALUE."
                             : "Their tags are " + join(tags, ", ") + ".");
  }
  if (vocabulary.request_tags.contains(key)) {
    const auto value = [key](const Origin& origin, const Record& record) {
      const Tags tags = with_request_tags(origin.run->tags, record.request_tags);
      return tags.contains(key) ? Value{tags.at(key)} : Value{};
    };
    return {.name = std::move(name),
            .fields = {"request_tags"},
            .value = value,
            .text = plain_text,
            .given = true};
  }
  return of_the_run(std::move(name), [key](const Run& run) {
    const auto found = run.tags.find(key);
    return found == run.tags.end() ? Value{} : found->second;
  });
}

std::string standard_name(std::string_view typed, Use use) {
  std::string name = lower(typed);
  std::ranges::replace(name, '-', '_');
  const bool of_prompts = name == "prompt_length" || name == "bucket" || name == "length_bucket" ||
                          name == "prompt_length_bucket" ||
                          (name == "input_tokens" && use == Use::by);
  if (name.ends_with("length_quartile")) return "quartile";
  return of_prompts ? "length" : name;
}

}  // namespace

bool is_unknown(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text == "unknown" : std::holds_alternative<std::monostate>(value);
}

std::string Dimension::label(const Value& of) const {
  if (name == "applied" && std::holds_alternative<std::monostate>(of)) return "nothing applied";
  if (is_unknown(of)) return name + " unknown";
  if (name == "length" || name == "quartile") return text(of) + " tokens in";
  const bool speaks_for_itself =
      period > 0s || name == "target" || name == "model" || name == "kind";
  return speaks_for_itself ? text(of) : name + " " + text(of);
}

bool is_an_outcome(const Dimension& dimension) {
  return contains(
      " ttft_ms ttfo_ms total_ms tpot_ms tps max_gap_ms duration_ms task_ms status http_status "
      "error quota dns_ms connect_ms tls_ms cap_wait_ms gateway_queue_ms attempt_began_ms "
      "server_queue_ms server_prefill_ms server_load_ms server_decode_ms stall_ms "
      "leading_silence_ms failed_stage untimed ",
      " " + dimension.name + " ");
}

bool follows_the_outcome(const Dimension& dimension) {
  return !dimension.fields.empty() && dimension.period == 0s && !dimension.given &&
         !contains(
             " target model region api result in_flight prompt step task tenant priority trace_id "
             "response_cache rank request_id ",
             " " + dimension.name + " ");
}

void TaskKinds::add(const Origin& origin, std::int64_t task) {
  by_run_[origin.run->id][task] = &*names_.insert(origin.info->conditions.target).first;
}

Value TaskKinds::of(const Origin& origin, const Record& record) const {
  if (holds_tasks(origin.info->conditions)) return origin.info->conditions.target;
  const auto run = by_run_.find(origin.run->id);
  if (run == by_run_.end() || !record.task) return {};
  const auto kind = run->second.find(*record.task);
  return kind == run->second.end() ? Value{} : *kind->second;
}

void Quartiles::count(const Record& record) {
  if (const auto length = length_of(record); length && !record.warmup) ++counts[*length];
}

void Quartiles::settle() {
  std::int64_t total = 0;
  for (const auto& [length, count] : counts) total += count;
  std::int64_t seen = 0;
  std::int64_t quartile = 0;
  for (const auto& [length, count] : counts) {
    for (seen += count; quartile < 3 && 4 * seen >= total * (quartile + 1); ++quartile)
      ends.at(quartile) = length;
  }
}

Dimension dimension_named(std::string_view name, Use use, const Vocabulary& vocabulary) {
  for (const std::string_view prefix : {"tag:", "tag.", "tags."}) {
    if (name.starts_with(prefix)) {
      const std::string key(name.substr(prefix.size()));
      return tag(key, "tag:" + key, vocabulary);
    }
  }
  const std::string standard = standard_name(name, use);
  if (standard == "run") return of_the_run(standard, [](const Run& run) { return run.id; });
  if (standard == "source") return of_the_run(standard, [](const Run& run) { return run.source; });
  if (standard == "length") {
    return use == Use::by ? length_buckets()
                          : of_length(standard, [](std::int64_t tokens) { return tokens; });
  }
  if (standard == "quartile") {
    if (use == Use::by) return length_quartiles(vocabulary.quartiles);
    throw Error("--where cannot use quartile.", "Give the lengths, as in --where 'length>=2k'.");
  }
  if (auto found = of_time(standard, vocabulary)) return *found;
  // The user's own word comes before the many fields that they may never have heard of.
  const bool documented =
      contains(" target model region cache connection status ", " " + standard + " ");
  // A gateway's client is not the user.
  const std::string key(name);
  if (!documented && vocabulary.tags.contains(key) && !vocabulary.request_tags.contains(key))
    return tag(key, key, vocabulary);

  std::vector<std::string> known{"length", "quartile", "hour", "weekday", "day", "run", "source"};
  if (auto found = field_of<Record>(standard, known)) return *found;
  if (auto found = field_of<Conditions>(standard, known)) return *found;
  if (vocabulary.request_tags.contains(key)) return tag(key, key, vocabulary);
  if (standard == "kind") {
    return {.name = standard,
            .fields = {"task"},
            .value = std::bind_front(&TaskKinds::of, vocabulary.kinds),
            .text = plain_text,
            .given = true};
  }
  known.emplace_back("kind");
  known.insert(known.end(), vocabulary.tags.begin(), vocabulary.tags.end());
  throw Error(fmt::format("{} cannot use \"{}\": it is no field, and no tag of these runs.",
                          use == Use::by ? "--by" : "--where", name),
              suggest(standard, known) +
                  "The usual ones are target, model, region, length, quartile, cache, connection, "
                  "hour, weekday, day and run.");
}

}  // namespace tokenpace::results
