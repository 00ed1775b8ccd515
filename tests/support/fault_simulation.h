#pragma once

// Sends random traffic through a simulated gateway whose upstreams and clients fail at random, and
// checks what must hold whatever fails. A seed always gives the same run.

#include <list>
#include <map>

#include "base/json_span.h"
#include "base/random.h"
#include "support/simulated_gateway.h"

namespace tokenpace::simulated {

struct FaultCounts {
  std::int64_t requests = 0, faults = 0;
  std::map<std::string_view, std::int64_t> by_kind, outcomes;
};

class FaultRun {
 public:
  FaultRun(std::uint64_t seed, FaultCounts& counts) : random_(seed), counts_(counts) {}

  // Throws std::logic_error, which names the promise that was broken.
  void run(int requests) {
    const std::vector<TargetSpec> targets = some_targets();
    Gateway gateway(targets, some_route(targets), random_.next());
    gateway.upstreams.script_for = [&](const Sent& sent) {
      return script_for(sent, gateway.upstreams.sent.size());
    };
    std::list<net::Timer> timers;
    const auto later = [&](Duration time, std::function<void()> work) {
      timers.emplace_back(gateway.loop, std::move(work)).set(gateway.loop.now() + time);
    };
    const Duration pace = one_of({20ms, 300ms, 3'000ms});
    for (int i = 0; i < requests; ++i) {
      const bool stream = random_.chance(0.7);
      Client& client = gateway.send(stream, one_of({Api::openai_chat, Api::anthropic}));
      const bool impatient = happens(0.08, "client leaves");
      later(impatient ? up_to(400ms) : 60s, [&client] { client.leave(); });
      if (happens(0.08, "client stops reading")) {
        client.stop_reading();
        later(up_to(3s), [&client] { client.read_on(); });
      }
      gateway.run_for(up_to(2 * pace));
    }
    if (!happens(0.3, "shutdown")) gateway.run_for(61s);
    gateway.shut_down();
    counts_.requests += requests;
    for (const Client& client : gateway.clients) check_and_explain(client);
    check_nothing_is_left(gateway);
  }

 private:
  static constexpr std::size_t words_in_an_answer = 4;

  std::size_t below(std::size_t count) { return random_.next() % count; }
  Duration up_to(Duration most) { return scaled(most, random_.uniform()); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  void count(std::string_view fault) {
    ++counts_.faults;
    ++counts_.by_kind[fault];
  }
  bool happens(double chance, std::string_view fault) {
    if (!random_.chance(chance)) return false;
    count(fault);
    return true;
  }

  std::vector<TargetSpec> some_targets() {
    std::vector<TargetSpec> targets(1 + below(3));
    splits_ = random_.chance(0.15);
    if (splits_) targets.resize(targets.size() + 2);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      targets[i].name = fmt::format("t{}", i);
      if (!splits_ && random_.chance(0.3)) targets[i].api = Api::anthropic;
      if (random_.chance(0.3)) targets[i].max_concurrency = 1 + below(4);
      failure_rates_[targets[i].name] = one_of({0.2, 0.5, 0.9});
    }
    return targets;
  }

  std::string some_route(const std::vector<TargetSpec>& targets) {
    const std::size_t own = targets.size() - (splits_ ? 2 : 0);
    std::string route = "targets = [";
    for (std::size_t i = 0; i < own; ++i) route += fmt::format("\"t{}\",", i);
    route += "]\n";
    for (const char* line :
         {"budget = 'ttft=400ms'", "hedge = { max_spend = 0.5 }", "first_token_timeout = '1s'",
          "stall_timeout = '700ms'", "timeout = '5s'", "max_queue = 3", "include_usage = true"}) {
      if (random_.chance(0.5)) route += fmt::format("{}\n", line);
    }
    has_timeout_ = contains(route, "\ntimeout");
    if (splits_)
      route += fmt::format(
          "disaggregate = {{ protocol = '{}', prefill = ['t{}', 't{}'], min_tokens = 0 }}",
          one_of({"vllm", "sglang"}), own, own + 1);
    return route;
  }

  // Each word names its attempt and its place, as in <12.3>.
  Script script_for(const Sent& sent, std::size_t attempt) {
    Answer answer{.first = 20ms + up_to(200ms)};
    for (std::size_t i = 0; i < words_in_an_answer; ++i)
      answer.words.push_back(fmt::format("<{}.{}>", attempt, i));
    if (happens(0.05, "slow first token")) answer.first += up_to(4s);
    Script script = sent.stream() ? streamed(sent.api(), answer) : whole(sent.api(), answer);
    return random_.chance(failure_rates_[sent.target]) ? broken(std::move(script), sent) : script;
  }

  Script broken(Script script, const Sent& sent) {
    const auto fault =
        one_of<std::string_view>({"refused", "HTTP error", "rate limit", "hang", "reset",
                                  "early end", sent.stream() ? "error event" : "reset"});
    count(fault);
    if (fault == "refused") return {{Step::Kind::refuse, up_to(5ms)}};
    if (fault == "HTTP error") {
      const int status = one_of({400, 401, 404, 500, 502, 503, 529});
      return http_error(status, up_to(50ms));
    }
    if (fault == "rate limit") {
      script = http_error(429, up_to(50ms));
      if (random_.chance(0.5)) script.front().head.headers.push_back({"Retry-After", "1"});
      return script;
    }
    // It stops before any step but the last, and perhaps in the middle of one.
    const std::size_t fewest = fault == "hang" || fault == "reset" ? 0 : 1;
    const std::size_t kept = fewest + below(script.size() - 1 - fewest);
    Step partial = script[kept];
    script.resize(kept);
    if (partial.kind == Step::Kind::bytes && fault != "error event" && random_.chance(0.5)) {
      partial.bytes.resize(1 + below(partial.bytes.size() - 1));
      script.push_back(std::move(partial));
    }
    if (fault == "error event") script.push_back(error_event(sent.api()));
    if (fault != "hang") script.push_back({fault == "reset" ? Step::Kind::close : Step::Kind::end});
    return script;
  }

  // How many words it has, which must be the first of one attempt's.
  static std::size_t words_in(const std::string& body) {
    std::size_t words = 0;
    std::string attempt;
    for (std::size_t at = 0; (at = body.find('<', at)) != std::string::npos; ++at) {
      if (words == 0) attempt = body.substr(at, body.find('.', at) - at);
      require(body.substr(at).starts_with(fmt::format("{}.{}>", attempt, words++)),
              "a client gets the words of one attempt, once each and in order");
    }
    return words;
  }

  void check_and_explain(const Client& client) {
    try {
      check(client);
    } catch (const std::logic_error& broken) {
      const Record record = client.records.empty() ? Record() : client.records.front();
      require(false, fmt::format("{}.\nRecord: {} {}\nHTTP {}\n{}\n{}", broken.what(),
                                 name_of(record.status), record.error.value_or(""), client.status,
                                 client.headers, client.body));
    }
  }

  void check(const Client& client) {
    require(client.records.size() == 1, "each request has one record");
    const Record& record = client.records.front();
    ++counts_.outcomes[name_of(record.status)];
    if (record.hedged == true) ++counts_.outcomes["(hedged)"];
    if (record.status == Status::ok && record.attempts > 1) ++counts_.outcomes["(saved)"];
    if (record.gateway_queue_ms > 0) ++counts_.outcomes["(queued)"];
    if (record.prefill_target) ++counts_.outcomes["(split)"];
    // A reply that is not streamed is passed on as it came, and its client fails to parse half of
    // one.
    const bool is_half = contains(client.headers, "json") && !scan_object(client.body);
    const bool has_all =
        !is_half && client.status == 200 && words_in(client.body) == words_in_an_answer;
    if (client.left) return;
    const bool reports_failure =
        client.hung_up || is_half || client.status != 200 || contains(client.body, "\"error\"");
    require(has_all || reports_failure, "a reply that lacks words does not look whole");
    require((record.status == Status::ok) == !reports_failure,
            "the record and the client agree on whether it failed");
    if (client.hung_up || record.status != Status::ok) return;
    require(record.total_ms <= record.duration_ms && record.ttft_ms <= record.total_ms &&
                record.ttft_ms >= record.attempt_began_ms,
            "a record's times are in order");
  }

  void check_nothing_is_left(Gateway& gateway) const {
    for (const Sent& sent : gateway.upstreams.sent) {
      require(sent.closed_at.has_value(), "every upstream request is closed");
      require(!has_timeout_ || *sent.closed_at - sent.at <= 5s, "no attempt outlasts the timeout");
    }
    for (const auto& upstream : gateway.snapshot->upstreams)
      require(upstream->state->in_flight == 0, "every slot is given back");
    for (const std::int64_t queued :
         gateway.snapshot->routes.begin()->second.policy.retry_budget->queued)
      require(queued == 0, "the queue is empty");
  }

  Random random_;
  FaultCounts& counts_;
  std::map<std::string, double> failure_rates_;  // by target
  bool splits_ = false, has_timeout_ = false;
};

}  // namespace tokenpace::simulated
