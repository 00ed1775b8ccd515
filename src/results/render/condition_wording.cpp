// A result's conditions in words.
#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "results/render/wording.h"
#include "results/summary/budget_split.h"

namespace tokenpace::results {
namespace {

std::string describe_prompts(const Conditions& conditions) {
  if (conditions.route) return "as the gateway's clients sent them";
  if (conditions.imported) return "as " + *conditions.imported + " sent and timed them";
  std::string output =
      conditions.output_lengths.value_or(format_count(conditions.output_tokens.value_or(0)));
  if (conditions.prompts) {
    return fmt::format("{} from {}, {}", count_of(conditions.prompt_count.value_or(0), "prompt"),
                       *conditions.prompts,
                       conditions.output_tokens
                           ? "up to " + output + (output == "1" ? " token out" : " tokens out")
                           : "each with its own cap");
  }
  if (conditions.trace) {
    return "the lengths in " + *conditions.trace +
           (conditions.input_tokens ? ", but " + count_of(*conditions.input_tokens, "token") + " in"
                                    : "") +
           (conditions.output_tokens ? ", but " + output + " tokens out" : "");
  }
  return fmt::format("{} in, {} out",
                     conditions.input_lengths
                         ? *conditions.input_lengths + " tokens"
                         : count_of(conditions.input_tokens.value_or(0), "token"),
                     output);
}

// What goes into a call that is no text model's, or into a pipeline.
std::string describe_input(const Conditions& conditions) {
  if (conditions.operation() == Operation::task) return "tasks of several calls, each counted once";
  if (conditions.route || conditions.imported) return describe_prompts(conditions);
  std::vector<std::string> parts;
  if (conditions.audio) {
    parts.push_back("speech from " + *conditions.audio);
  } else if (conditions.prompts) {
    parts.push_back(fmt::format("{} from {}", count_of(conditions.prompt_count.value_or(0), "text"),
                                *conditions.prompts));
  } else if (conditions.input_tokens || conditions.input_lengths) {
    parts.push_back(fmt::format(
        "texts of {} tokens",
        conditions.input_lengths.value_or(format_count(conditions.input_tokens.value_or(0)))));
  }
  if (conditions.batch_size) {
    parts.push_back(count_of(*conditions.batch_size, conditions.operation() == Operation::embeddings
                                                         ? "input"
                                                         : "document") +
                    " at a time");
  }
  if (conditions.output_tokens && noun_of(conditions) == "turn")
    parts.push_back(fmt::format("up to {} out", count_of(*conditions.output_tokens, "token")));
  if (conditions.voice) parts.push_back("voice " + *conditions.voice);
  if (conditions.turn_detection) parts.push_back(*conditions.turn_detection + " turn detection");
  if (const auto& ms = conditions.turn_silence_ms)
    parts.push_back(format_duration(from_ms(*ms)) + " of silence ends a turn");
  return join(parts, ", ");
}

std::string describe_tasks(const Conditions& conditions) {
  if (conditions.trace) return "tasks with their recorded order and pauses";
  std::string text = "conversations";
  if (conditions.steps) text = "tasks of " + count_of(*conditions.steps, "step");
  if (conditions.turns)
    text += fmt::format(" of {}{}", conditions.step_tokens ? "" : "up to ",
                        count_of(*conditions.turns, "turn"));
  if (conditions.step_tokens)
    text +=
        fmt::format(", each adding the reply and {}", count_of(*conditions.step_tokens, "token"));
  if (conditions.tool_messages) text += " in a tool message";
  const double pause_ms = conditions.tool_time_ms.value_or(conditions.think_time_ms.value_or(0));
  return fmt::format("{}, with {} {} time", text,
                     pause_ms > 0 ? format_duration(from_ms(pause_ms)) + " of" : "no",
                     conditions.steps ? "tool" : "think");
}

std::string describe_arrivals(const Conditions& conditions) {
  if (conditions.route)
    return conditions.route->empty() ? "live traffic"
                                     : "live traffic to the route " + *conditions.route;
  if (conditions.every_ms)
    return "a probe about every " + format_duration(from_ms(*conditions.every_ms));
  if (!conditions.concurrency && !conditions.open_loop()) return "not recorded";
  if (conditions.scheduled) return "concurrency 1 (more while a reply is late)";
  const std::string most = format_count(conditions.concurrency.value_or(0));
  const std::string cap = conditions.concurrency ? ", concurrency at most " + most : "";
  if (conditions.rate)
    return fmt::format("{:g} {}s per second ({}){}", *conditions.rate, noun_of(conditions),
                       conditions.arrivals.value_or("arrivals unknown"), cap);
  if (!conditions.trace) return "concurrency " + most;
  const auto time = [](double ms) {
    return format_duration(from_ms(ms < 1e3 ? ms : std::round(ms / 100) * 100));
  };
  const double from = conditions.window_from_ms.value_or(0);
  const double to = conditions.window_to_ms.value_or(0);
  const double speed = conditions.speed.value_or(1);
  return fmt::format("the trace from {} to {} at {:g}× speed ({}){}", time(from), time(to), speed,
                     time((to - from) / speed), cap);
}

}  // namespace

std::string describe_requests(const Conditions& conditions) {
  if (is_traced(conditions))
    return (holds_tasks(conditions) ? noun_of(conditions) : "call") +
           "s from the application's traces";
  const Operation operation = conditions.operation();
  std::string text =
      conditions.generates() ? describe_prompts(conditions) : describe_input(conditions);
  if (operation == Operation::task) return text;
  if (conditions.images) {
    text += ", " + count_of(*conditions.images, "image");
    if (conditions.image_size) text += " of " + *conditions.image_size;
  }
  if (conditions.reasoning_allowance > 0) {
    text +=
        fmt::format(" (and up to {} of reasoning)", format_count(conditions.reasoning_allowance));
  }
  if (conditions.reasoning) text += ", reasoning effort " + *conditions.reasoning;
  if (conditions.knows("cache_mode") && !conditions.route &&
      (conditions.generates() || operation == Operation::pipeline))
    text += fmt::format(", {} cache", conditions.cache_mode);
  if (conditions.cache_share) text += fmt::format(" ({:g}% shared)", *conditions.cache_share * 100);
  if (conditions.knows("api") && operation != Operation::pipeline) text += ", " + conditions.api;
  if (!conditions.stream && (conditions.generates() || operation == Operation::pipeline))
    text += ", not streamed";
  if (text.starts_with(", ")) text.erase(0, 2);
  return conditions.has_tasks() ? text + "; " + describe_tasks(conditions) : text;
}

std::string describe_load(const Conditions& conditions) {
  std::vector<std::string> parts{describe_arrivals(conditions)};
  if (conditions.idle_ms)
    parts.push_back("each after a pause of " + format_duration(from_ms(*conditions.idle_ms)));
  if (conditions.interleaved)
    parts.emplace_back(conditions.open_loop() ? "at the same time as the other targets"
                                              : "alternating with the other targets");
  if (conditions.rpm)
    parts.push_back(fmt::format("at most {} per minute", count_of(*conditions.rpm, "request")));
  if (conditions.tpm)
    parts.push_back(fmt::format("at most {} per minute", count_of(*conditions.tpm, "token")));
  if (conditions.http) parts.push_back("HTTP/" + *conditions.http);
  if (conditions.ramp_ms > 0)
    parts.push_back(format_duration(from_ms(conditions.ramp_ms)) + " ramp");
  if (conditions.ranks) parts.push_back("from " + count_of(*conditions.ranks, "rank"));
  if (conditions.threads > 1) parts.push_back(count_of(conditions.threads, "thread"));
  if (conditions.knows("connections") && !conditions.route &&
      conditions.operation() != Operation::realtime)
    parts.push_back(conditions.connections + " connections");
  if (conditions.proxy) parts.push_back("through the proxy " + *conditions.proxy);
  if (conditions.insecure) parts.emplace_back("certificate not checked");
  if (conditions.region) parts.push_back("region " + *conditions.region);
  if (conditions.warmup > 0)
    parts.push_back(count_of(conditions.warmup, "warm-up " + noun_of(conditions)));
  if (conditions.knows("timeout_ms") && !conditions.route)
    parts.push_back(format_duration(from_ms(conditions.timeout_ms)) + " timeout");
  if (const auto& silence = conditions.silence_timeout_ms) {
    parts.back() += fmt::format(" ({} if silent)", format_duration(from_ms(*silence)));
  }
  return join(parts, ", ");
}

std::string describe_limits(const Conditions& conditions) {
  std::vector<std::string> limits;
  if (conditions.max_requests)
    limits.push_back(count_of(*conditions.max_requests, noun_of(conditions)));
  if (conditions.max_tasks)
    limits.push_back(count_of(*conditions.max_tasks,
                              conditions.steps || conditions.trace ? "task" : "conversation"));
  if (conditions.max_duration_ms) {
    limits.push_back(format_duration(from_ms(*conditions.max_duration_ms)));
  }
  const std::string caps = join(limits, " or ");
  if (conditions.stop == StopRule::decided) {
    const double least_ms = conditions.min_period_ms.value_or(0);
    const std::string least =
        fmt::format(" (a pass takes {} at least)", format_duration(from_ms(least_ms)));
    return fmt::format("at a verdict{}, or after {}", least_ms > 0 ? least : "", caps);
  }
  return "after " + caps + (conditions.stop == StopRule::quick ? " (a first look)" : "");
}

}  // namespace tokenpace::results
