// The short texts of flags, variables and headers. What is printed must read back as the same.
#include <algorithm>
#include <cmath>

#include "base/dates.h"
#include "base/shell.h"
#include "base/units.h"
#include "commands/common/typed_command.h"
#include "config/targets.h"
#include "llm/dialect/dialect.h"
#include "loadgen/workload/arrivals.h"
#include "loadgen/workload/lengths.h"
#include "model/annotations.h"
#include "model/budget.h"
#include "model/timeline.h"
#include "net/route.h"
#include "results/query/filter.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

void check_budget(std::string_view input) {
  const auto budget = unless_refused([&] { return parse_budget(input); });
  if (!budget || budget->clauses.size() == 1) return;
  std::vector<std::string> texts;
  for (const Clause& clause : budget->clauses) {
    if (clause.metric != Metric::success) texts.push_back(clause_text(clause));
  }
  const std::string printed = join(texts, ",");
  const auto again = unless_refused([&] { return parse_budget(printed); });
  require(again && again->clauses == budget->clauses, "a printed budget reads back", printed);
  for (const std::string& derived : {tightened(*budget, 99), for_whole_tasks(*budget)}) {
    require(unless_refused([&] { return parse_budget(derived); }).has_value(),
            "a derived budget is a budget", derived);
  }
}

void check_quantity(std::string_view input) {
  if (const auto time = unless_refused([&] { return parse_duration("it", input); }))
    require(*time >= 0s && *time <= 365 * 24h && !format_duration(*time).empty(),
            "a time is in range");
  if (const auto count = unless_refused([&] { return parse_count("it", input, 1, 1'000'000); }))
    require(count >= 1 && count <= 1'000'000, "a count is in range");
  if (const auto share = unless_refused([&] { return parse_share("it", input); }))
    require(share >= 0 && share <= 1, "a share is from 0 to 1");
  if (const auto price = unless_refused([&] { return parse_price(input); }))
    require(std::isfinite(highest_cost(*price, {1'000, 1'000})), "a price gives a finite cost");
}

void check_distribution(std::string_view input) {
  if (const auto lengths = unless_refused([&] { return loadgen::parse_lengths("it", input); })) {
    Random random(1);
    const std::int64_t drawn = lengths->draw(random);
    require(drawn >= 1 && drawn <= lengths->longest(), "a drawn length is within its bounds");
  }
  if (const auto shape = unless_refused([&] { return loadgen::parse_arrivals(input); })) {
    loadgen::Arrivals arrivals(10, *shape, 1s, 1);
    const Duration first = arrivals.next();
    require(first >= 0s && arrivals.next() >= first, "arrivals come in order");
  }
}

void check_date(std::string_view input) {
  const auto day_first = parse_date(input, DateOrder::day_first);
  const auto month_first = parse_date(input, DateOrder::month_first);
  if (day_first && !day_first->order_mattered) {
    require(month_first && month_first->time == day_first->time,
            "a date whose order does not matter reads the same in both");
  }
  for (const auto& time :
       {parse_time(input), day_first ? std::optional(day_first->time) : std::nullopt}) {
    if (!time) continue;
    const std::string printed = format_time(*time);
    const auto again = parse_date(printed, DateOrder::month_first);
    require(parse_time(printed) == time && again && again->time == time,
            "a printed time reads back", printed);
  }
}

bool fits_a_line(std::string_view text, char least) {
  return std::ranges::all_of(text, [&](unsigned char c) { return c >= least && c != 0x7F; });
}

// A target, and then a line each for a header and an extra body.
void check_target(std::string_view input) {
  const std::string name(take_line(input));
  config::TargetSettings flags;
  if (const std::string_view header = take_line(input); !header.empty())
    flags.headers.emplace_back(header);
  if (!input.empty()) flags.extra_bodies.emplace_back(input);
  if (name.starts_with("sim/")) return;
  const Environment environment = [](const std::string& variable) {
    return variable.ends_with("KEY") ? std::optional<std::string>("sk-secret") : std::nullopt;
  };
  const auto target = unless_refused([&] {
    return config::make_target(name, config::settings_for(name, {}, flags), environment);
  });
  if (!target) return;

  if (const auto shown = target->provider ? std::nullopt : parse_url(target->name)) {
    require(shown->user.empty() && shown->password.empty() && shown->query.empty(),
            "a target's name holds no credentials", target->name);
  }
  const std::string path = llm::request_path(*target, true);
  require(path.starts_with('/') && fits_a_line(path, '!'), "a path fits a request line", path);
  for (const Header& header : llm::request_headers(*target))
    require(fits_a_line(header.name, '!') && fits_a_line(header.value, ' '), "a header is a line");
  const std::string body =
      llm::dialect_of(target->api).body(*target, {.messages = {{.text = "Hi"}}});
  require(is_json(body) && contains(body, "Hi"), "a request is JSON, and has its prompt", body);
}

// A line each for the origin, the proxy and no_proxy.
void check_proxy(std::string_view input) {
  const auto origin = parse_url(take_line(input));
  if (!origin) return;
  const auto again = parse_url(origin->authority());
  require(again && again->host == origin->host && again->port == origin->port,
          "a Host header reads back", origin->authority());
  const std::string_view proxy = take_line(input);
  const Environment environment = [&](const std::string& variable) {
    return std::string(variable == "no_proxy" ? input : proxy);
  };
  const auto chosen = unless_refused([&] { return net::proxy_for(*origin, environment); });
  if (chosen && *chosen && origin->is_loopback())
    require((*chosen)->is_loopback(), "loopback never goes through another machine");
}

void check_filter(std::string_view input) {
  const results::Vocabulary vocabulary{.tags = {"team", "tier"}, .request_tags = {"tier"}};
  auto filters = unless_refused([&] { return results::parse_filters(input, vocabulary); });
  if (!filters) return;
  const Run run{.id = "run", .tags = {{"team", "a"}}};
  const ResultInfo info;
  const Record record{
      .model = "a", .ttft_ms = 500, .input_tokens = 2'000, .request_tags = "tier=1"};
  for (results::Filter& filter : *filters) {
    using Test = results::Filter::Test;
    const Value value = filter.dimension.value({&run, &info}, record);
    const bool accepted = filter.accepts(value);
    if (filter.test != Test::is && filter.test != Test::is_not) continue;
    filter.test = filter.test == Test::is ? Test::is_not : Test::is;
    require(filter.accepts(value) != accepted, "a value meets one of = and !=");
  }
}

// What a shell makes of it.
std::string unquoted(std::string_view word) {
  std::string out;
  bool quoted = false;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (word[at] == '\'') {
      quoted = !quoted;
      continue;
    }
    require(quoted || !contains(" \"$`;&|<>()*?[]{}~#!", word.substr(at, 1)),
            "a shell's own signs are quoted", word);
    out += word.at(!quoted && word[at] == '\\' ? ++at : at);
  }
  require(!quoted, "a quote is closed", word);
  return out;
}

// A word on each line.
void check_command(std::string_view input) {
  std::vector<std::string> words;
  while (!input.empty()) words.emplace_back(take_line(input));
  for (const std::string& word : words)
    require_same(unquoted(shell_quoted(word)), printable(word), "a shell reads a quoted word back");
  const std::vector<std::string> masked = with_secrets_masked(words);
  const std::vector<std::string> secrets = secret_values(words);
  std::size_t next = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (masked.at(i) == words[i]) continue;
    while (next < secrets.size() && secrets[next] == "***") ++next;
    require(next < secrets.size() && words[i].ends_with(secrets[next]),
            "what is masked is a secret", words[i]);
    ++next;
  }
  while (next < secrets.size()) require_same(secrets[next++], "***", "each secret is masked");
}

// A flag, and then its value.
void check_typed(std::string_view input) {
  const std::string flag(take_line(input));
  const std::string shown = shareable("bench", {{flag, std::string(input)}});
  if (flag == "--header" && contains(input, ":"))
    require(shown.ends_with(": ***'"), "a header's value is masked", shown);
  const auto url = flag.empty() && contains(input, "://") ? parse_url(input) : std::nullopt;
  if (!url || url->password.empty()) return;
  require(contains(shown, "://***@"), "a URL's password is masked", shown);
}

void check_annotations(std::string_view input) {
  if (const auto spans = parse_spans(input)) {
    const std::string stored = spans_text(*spans);
    const auto again = parse_spans(stored);
    require(again && spans_text(*again) == stored, "stored spans read back", stored);
  }
  if (const auto tags = parse_request_tags(input))
    require(parse_request_tags(request_tags_text(*tags)) == tags, "stored tags read back");
  if (const auto parent = parse_traceparent(input))
    require(parent->trace_id.size() == 32 && parent->span_id.size() == 16, "ids are whole");
  const std::vector<TokenMark> marks = parse_timeline(input);
  require(marks.size() <= 128 && std::ranges::is_sorted(marks, {}, &TokenMark::ms),
          "a timeline is short, and in order");
}

}  // namespace

std::vector<Check> checks() {
  return {{"budget", check_budget},   {"quantity", check_quantity},
          {"date", check_date},       {"distribution", check_distribution},
          {"target", check_target},   {"proxy", check_proxy},
          {"filter", check_filter},   {"annotations", check_annotations},
          {"command", check_command}, {"typed", check_typed}};
}

}  // namespace tokenpace::fuzz
