#include "store/import/foreign.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <queue>

#include "base/digest.h"
#include "base/text.h"
#include "base/units.h"
#include "model/warning_code.h"
#include "store/import/ranges.h"

namespace tokenpace::imports {
namespace {

// httpx says "Server error '500 …", and aiohttp gives only the reason phrase.
std::optional<std::int64_t> http_status_in(const std::string& words) {
  if (const std::size_t at = words.find("error '"); at != std::string::npos) {
    if (const auto code = parse_decimal(words.substr(at + 7, 3)); code >= 100)
      return std::llround(*code);
  }
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 9> phrases{
      {{"bad request", 400},
       {"unauthorized", 401},
       {"forbidden", 403},
       {"not found", 404},
       {"too many requests", 429},
       {"internal server error", 500},
       {"bad gateway", 502},
       {"service unavailable", 503},
       {"gateway timeout", 504}}};
  for (const auto& [phrase, code] : phrases) {
    if (words.starts_with(phrase)) return code;
  }
  return std::nullopt;
}

// In the order they were sent, and each with the others that were open then.
void put_in_order(std::vector<Record>& records, bool undated) {
  for (std::int64_t place = 0; Record & record : records) record.position = place++;
  std::ranges::sort(records, {}, [](const Record& record) {
    return std::pair(record.started_at, record.position);
  });
  std::priority_queue<WallTime, std::vector<WallTime>, std::greater<>> ends;
  for (std::int64_t place = 0; Record & record : records) {
    record.position = place++;
    if (undated) continue;
    while (!ends.empty() && ends.top() <= record.started_at) ends.pop();
    record.in_flight = std::ssize(ends);
    ends.push(time_after(record.started_at, record.duration_ms.value_or(0)));
  }
}

void note_cut_offs(ForeignResult& result) {
  const auto cancelled = std::ranges::count(result.records, Status::cancelled, &Record::status);
  if (cancelled == 0) return;
  result.note(
      "cut_off",
      fmt::format("{} cut {} short. They may be the slow ones, so the figures leave them out, "
                  "and a verdict covers only the requests before the first.",
                  result.info.conditions.imported.value_or(""), count_of(cancelled, "request")));
}

}  // namespace

ForeignResult result_by(std::string tool) {
  ForeignResult result{.info = {.ending = StopReason::limit}};
  Conditions& conditions = result.info.conditions;
  conditions.target = lower(tool);
  conditions.imported = std::move(tool);
  for (const char* name : {"api", "concurrency", "ramp_ms", "threads", "input_tokens",
                           "output_tokens", "reasoning_allowance", "cache_mode", "connections",
                           "insecure", "warmup", "timeout_ms", "hosted"}) {
    conditions.forget(name);
  }
  return result;
}

Error Numbers::error(std::string_view cause) const {
  return rows.error(fmt::format("{}{}{}", place, place.empty() ? "" : ": ", cause),
                    "Give the file as the tool wrote it.");
}

std::optional<double> Numbers::amount(Json value, std::string_view name, double times) const {
  if (!value || (value.is_string() && trim(value.text()).empty())) return std::nullopt;
  constexpr double most = latest_date.time_since_epoch() / 1.0ms;
  const auto number = value.is_string() ? parse_decimal(trim(value.text())) : value.amount();
  if (number && *number * times < most) return to_millionths(*number * times);
  throw error(fmt::format("{} cannot be {}.", name, printable(value.dump(), 60)));
}

std::optional<std::int64_t> Numbers::count(Json value, std::string_view name) const {
  const auto number = amount(value, name);
  if (number > 1e9) throw error(fmt::format("{} cannot be {}.", name, value.dump()));
  return number ? std::optional(std::llround(*number)) : std::nullopt;
}

std::vector<double> Numbers::amounts(Json list, std::string_view name, double times) const {
  std::vector<double> all;
  list.for_each_item([&](Json item) { all.push_back(amount(item, name, times).value_or(0)); });
  return all;
}

void Numbers::check(const Record& record) const {
  Record::fields(record, [&](std::string_view name, const auto& field) {
    if (!in_range(name, field)) throw error(fmt::format("its {} is out of range.", name));
  });
}

std::optional<std::string> label_in(Json value) {
  if (trim(value.text()).empty()) return std::nullopt;
  return printable(trim(value.text()), 200);
}

std::optional<std::string> api_of(std::string_view backend_or_path) {
  if (contains(backend_or_path, "chat")) return "openai-chat";
  if (contains(backend_or_path, "responses")) return "openai-responses";
  if (contains(backend_or_path, "completions") || backend_or_path == "openai" ||
      backend_or_path == "vllm")
    return "openai-completions";
  return std::nullopt;
}

WallTime time_at(double unix_ms) {
  return WallTime(WallTime::duration(std::llround(unix_ms * 1e3)));
}

void set_failure(Record& record, std::string_view message,
                 std::optional<std::int64_t> http_status) {
  message = trim(message);
  const std::size_t line = message.starts_with("Traceback") ? message.rfind('\n') + 1 : 0;
  const std::string words = lower(message.substr(line));
  // httpx goes on to give the whole URL, which may hold a key.
  std::string said(message.substr(line, words.find(" for url")));
  if (contains(said, "(\"") && !contains(said, "\")")) said += "\")";
  record.error = message.empty() ? "no cause was recorded" : printable(said, 300);
  record.http_status =
      http_status >= 100 && http_status < 600 ? http_status : http_status_in(words);
  if (record.http_status >= 300) {
    record.status = record.http_status == 429 ? Status::rate_limited : Status::http_error;
  } else if (contains_any(words, {"timeout", "timed out"})) {
    record.status = Status::timeout;
  } else if (contains_any(words, {"payload", "incomplete", "peer closed"})) {
    record.status = Status::truncated;
  } else if (contains_any(words, {"connect", "clientoserror"})) {
    record.status = record.ttft_ms ? Status::truncated : Status::connect_error;
  } else {
    record.status =
        message.empty() || contains(words, "never received") ? Status::empty : Status::stream_error;
  }
}

void set_gaps(Record& record, const std::vector<double>& gaps_ms) {
  if (gaps_ms.empty() || !record.ttft_ms || record.output_tokens < 2) return;
  record.max_gap_ms = std::ranges::max(gaps_ms);
  const double each = static_cast<double>(record.output_tokens.value_or(0)) /
                      static_cast<double>(gaps_ms.size() + 1);
  std::vector<TokenMark> marks;
  double ms = *record.ttft_ms;
  for (std::size_t event = 0; event <= gaps_ms.size(); ++event) {
    ms += event == 0 ? 0 : gaps_ms[event - 1];
    add_mark(marks,
             {static_cast<float>(ms), static_cast<float>(each * static_cast<double>(event + 1))});
  }
  record.timeline = timeline_text(marks);
}

std::optional<double> tpot_over(const Record& record, std::optional<std::int64_t> tokens) {
  if (!record.ttft_ms || !record.total_ms || !tokens || *tokens < 2) return std::nullopt;
  return (*record.total_ms - *record.ttft_ms) / static_cast<double>(*tokens - 1);
}

void set_rate(Record& record, std::optional<double> tpot_ms) {
  // As for our own: one token, or a reply that came all at once, has no rate.
  const bool at_once = record.total_ms.value_or(0) - record.ttft_ms.value_or(0) < 1;
  if (at_once) record.max_gap_ms.reset();
  if (at_once || tpot_ms < 1e-6 || record.output_tokens == 1) return;
  record.tpot_ms = to_millionths(tpot_ms.value_or(0));
  record.tps = to_millionths(1e3 / tpot_ms.value_or(1));
}

void note_missing_ttfo(ForeignResult& result) {
  result.note(
      code_text(WarningCode::ttfo_assumed),
      fmt::format(
          "{} did not tell reasoning from the answer here, so the first output is taken to be the "
          "first token. For a model that reasons, that is too early.",
          result.info.conditions.imported.value_or("")));
}

void save_foreign(ForeignRun foreign, store::Database& into) {
  Run run{.source = foreign.source, .started_at = WallTime::max()};
  Digest digest;
  std::int64_t id = 0;
  for (std::int64_t index = 0; ForeignResult & result : foreign.results) {
    Conditions& conditions = result.info.conditions;
    if (conditions.api != "unknown") std::erase(conditions.unknown, "api");
    result.info.index = index++;
    note_cut_offs(result);
    put_in_order(result.records, conditions.undated);
    digest.add(conditions.target).add(conditions.model.value_or(""));
    for (Record& record : result.records) {
      record.result = result.info.index;
      record.id = id++;
      record.target = conditions.target;
      record.model = conditions.model;
      record.api = conditions.api;
      if (record.scheduled_at == WallTime{}) record.scheduled_at = record.started_at;
      run.started_at = std::min(run.started_at, record.started_at);
      digest.add(fmt::format("{} {} {:.3f}", record.result,
                             record.started_at.time_since_epoch() / 1s,
                             record.ttft_ms.value_or(-1)));
    }
  }
  run.id = digest.add(run.source).id();
  if (into.find(run.id)) return;
  for (const ForeignResult& result : foreign.results)
    into.save(run, {&result.info, 1}, result.records);
}

}  // namespace tokenpace::imports
