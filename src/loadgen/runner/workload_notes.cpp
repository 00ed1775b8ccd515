#include "loadgen/runner/workload_notes.h"

#include <fmt/format.h>

#include "base/lists.h"
#include "base/units.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::loadgen {
namespace {

void note_prompts(const PromptFile& file, Api api, std::vector<Warning>& notes) {
  std::vector<std::string> lost;
  for (const std::string& name : file.settings) {
    if (name != "tools" &&
        (operation_of(api) != Operation::generation || !llm::carries_setting(api, name)))
      lost.push_back(printable(name, 40));
  }
  if (!lost.empty()) {
    notes.push_back(
        {"left_out", fmt::format("The {} API was not sent these settings of your prompts: {}. "
                                 "Give their equivalents with --extra-body.",
                                 name_of(api), join(lost, ", "))});
  }
  if (file.answers_dropped > 0) {
    notes.push_back({"rows_changed",
                     fmt::format("{} ended in the assistant's answer, which was left out so "
                                 "that the model gives its own. End each with the user's message.",
                                 count_of(file.answers_dropped, "prompt"))});
  }
  if (file.skipped > 0) {
    notes.push_back(
        {"rows_changed", fmt::format("Entries that hold nothing from the user were left out: {}. "
                                     "Remove them, or fill them in.",
                                     format_count(file.skipped))});
  }
  if (!file.unused.empty()) {
    const std::vector<std::string> names(file.unused.begin(), file.unused.end());
    notes.push_back(
        {"left_out", fmt::format("These fields of {} look like part of a request, and were not "
                                 "sent: {}. Put them in the prompt or its messages, or give "
                                 "their equivalents with flags or --extra-body.",
                                 printable(file.path), join(names, ", "))});
  }
}

void note_short_prefix(const BenchmarkSpec& spec, std::vector<Warning>& notes) {
  const Target& target = spec.target_state->target;
  const Conditions& conditions = spec.conditions;
  if (conditions.cache_mode != "warm" || !conditions.input_tokens || !target.least_cached_prefix)
    return;
  const double share = conditions.cache_share.value_or(1);
  const auto prefix = std::llround(static_cast<double>(*conditions.input_tokens) * share);
  if (prefix >= *target.least_cached_prefix) return;
  notes.push_back(
      {"short_prefix",
       fmt::format(
           "The shared prefix has about {} tokens, and {} caches none under {} (more for some "
           "models). Raise --input-tokens to {} or more.",
           format_count(prefix), target.provider.value_or("the provider"),
           format_count(*target.least_cached_prefix),
           format_count(
               std::llround(1.05 * static_cast<double>(*target.least_cached_prefix) / share)))});
}

}  // namespace

void check_workload(const Workload& workload, const Target& target) {
  const llm::Dialect& dialect = llm::dialect_of(target.api);
  if (!workload.prompts || dialect.takes_prompts_verbatim) return;
  const std::string fix =
      "Use --api openai-chat, which is sent each prompt as it is, or remove those prompts.";
  if (const auto& place = workload.prompts->first_media) {
    throw Error(fmt::format("{}: this prompt has an image or another part that is not text, which "
                            "tokenpace cannot put into the {} API.",
                            *place, name_of(target.api)),
                fix);
  }
  if (const auto& place = workload.prompts->first_tool; place && !dialect.has_tools) {
    throw Error(fmt::format("{}: this prompt uses tools, and the {} API has none.", *place,
                            name_of(target.api)),
                fix);
  }
}

void add_workload_notes(const BenchmarkSpec& spec, std::int64_t probes_rate_limited,
                        std::vector<Warning>& notes) {
  const Workload& workload = spec.workload;
  if (workload.prompts) note_prompts(*workload.prompts, spec.target_state->target.api, notes);
  if (workload.trace && workload.trace->failed > 0) {
    notes.push_back({"rows_changed", fmt::format("Left out {} of the trace: a row with no output "
                                                 "marks a failure. To replay it, give it a length.",
                                                 count_of(workload.trace->failed, "row"))});
  }
  append_all(notes, workload.notes);
  note_short_prefix(spec, notes);
  if (probes_rate_limited > 0) {
    notes.push_back({"calibration_limited",
                     fmt::format("A 429 met {}, and calibration went on after the wait "
                                 "that it asked for. State your quota with --rpm or --tpm.",
                                 count_of(probes_rate_limited, "calibration request"))});
  }
}

}  // namespace tokenpace::loadgen
