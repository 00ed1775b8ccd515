#include "loadgen/runner/evaluator.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "loadgen/runner/calibration.h"
#include "loadgen/runner/pipeline_state.h"
#include "loadgen/runner/requests.h"
#include "loadgen/workload/judging.h"
#include "model/sizes.h"
#include "results/summary/quality.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::int64_t verdict_tokens = 16;

std::int64_t judged_cases(const EvalFile& file) {
  return std::ranges::count(file.cases, Grader::judge, &EvalCase::grader);
}

void check_gradable(const TargetState& target_state) {
  if (!target_state.pipeline) return;
  const pipeline::Layout& layout = target_state.pipeline->layout;
  if (!layout.listens() && layout.answers_in_text()) return;
  throw Error(fmt::format("--eval cannot grade the pipeline {}, which does not {}.",
                          target_state.target.name,
                          layout.listens() ? "begin with text" : "end in a text model"),
              "Grade a pipeline of its text stages, and give this one that score as its quality.");
}

}  // namespace

Evaluator::Evaluator(EvalFile file, TargetState* judge, std::int64_t answer_tokens)
    : file_(std::move(file)),
      answer_tokens_(answer_tokens),
      of_judge_{.target_state = judge,
                .conditions = {.cache_mode = "natural"},
                .workload = {.input = Lengths::exactly(64)}} {
  if (judge != nullptr && judge->pipeline)
    throw Error("the judge cannot be a pipeline.", "Name a text model.");
  if ((judge != nullptr) == (judged_cases(file_) > 0)) return;
  if (judge == nullptr)
    throw Error(file_.prompts->path + " has cases for a judge, and none is named.",
                "Give a model with --judge TARGET.");
  throw Error("--judge has nothing to grade: every case names another grader.", "Leave it out.");
}

BenchmarkSpec Evaluator::evaluation_for(const BenchmarkSpec& latency,
                                        std::optional<double> least_quality) {
  check_gradable(*latency.target_state);
  BenchmarkSpec evaluation{
      .target_state = latency.target_state,
      .workload = {.prompts = file_.prompts, .output = Lengths::exactly(answer_tokens_)},
      .timeout = latency.timeout,
      .reasoning_allowance = latency.reasoning_allowance,
      .one_of_many = true};
  const Conditions& same = latency.conditions;
  const std::int64_t count = file_.prompts->count;
  evaluation.conditions = {.target = same.target,
                           .region = same.region,
                           .api = same.api,
                           .simulated = same.simulated,
                           .concurrency = std::min(same.virtual_users(), count),
                           .input_tokens = std::nullopt,
                           .output_tokens = answer_tokens_,
                           .cache_mode = "natural",
                           .proxy = same.proxy,
                           .insecure = same.insecure,
                           .max_requests = count,
                           .provider = same.provider,
                           .reasoning = same.reasoning,
                           .http = same.http,
                           .stream = same.stream,
                           .prompts = printable(file_.prompts->path),
                           .prompt_count = count,
                           .rpm = same.rpm,
                           .tpm = same.tpm,
                           .purpose = Purpose::eval,
                           .hosted = same.hosted};
  evaluation.target_state->prompts_used = 0;
  evaluation.grade = [this, least_quality, count, wrong = std::int64_t{0},
                      ungraded_in_a_row = 0](Record& record) mutable {
    if (!record.prompt || (record.status != Status::ok && record.status != Status::empty))
      return true;
    const EvalCase& asked = file_.cases.at(*record.prompt);
    record.correct = grade(asked, {record.answer, hit_its_cap(record)});
    if (!record.correct && asked.grader == Grader::judge)
      record.correct = ask_judge(asked, record.answer);
    wrong += record.correct == false ? 1 : 0;
    constexpr int patience_with_a_judge = 5;
    ungraded_in_a_row = record.correct ? 0 : ungraded_in_a_row + 1;
    if (ungraded_in_a_row >= patience_with_a_judge) return false;
    return !least_quality ||
           results::quality_verdict(count - wrong, count, *least_quality) != results::Verdict::fail;
  };
  return evaluation;
}

std::optional<BenchmarkSpec> Evaluator::judging(std::int64_t targets) const {
  if (of_judge_.target_state == nullptr) return std::nullopt;
  constexpr std::int64_t instruction_tokens = 100;
  std::int64_t bytes = 0;
  for (const EvalCase& each : file_.cases)
    bytes +=
        each.grader == Grader::judge ? std::ssize(each.question) + std::ssize(each.expected) : 0;
  BenchmarkSpec all = of_judge_;
  all.conditions.purpose = Purpose::eval;
  all.conditions.max_requests = targets * judged_cases(file_);
  all.workload = {.input = Lengths::exactly(instruction_tokens + answer_tokens_ +
                                            (bytes / bytes_per_token / judged_cases(file_))),
                  .output = Lengths::exactly(verdict_tokens)};
  return all;
}

std::string Evaluator::describe() const {
  std::vector<std::string> parts;
  for (const std::string_view name : names_of(Grader{})) {
    const auto count = std::ranges::count(file_.cases, enum_named<Grader>(name), &EvalCase::grader);
    if (count > 0) parts.push_back(fmt::format("{} by {}", format_count(count), name));
  }
  return fmt::format("Grading {}: {}.", count_of(std::ssize(file_.cases), "case"),
                     join(parts, ", "));
}

void Evaluator::calibrate_judge(CostLimiter& cost_limiter, std::function<bool()> interrupted) {
  if (of_judge_.target_state == nullptr) return;
  TargetState& judge = *of_judge_.target_state;
  prober_.emplace(judge, cost_limiter,
                  llm::CallSettings{.api = judge.target.api, .secrets = judge.target.secrets},
                  std::move(interrupted));
  if (const auto failure = calibrate(of_judge_, *prober_, cost_limiter.limited())) {
    throw Error(fmt::format("the judge {} did not answer: {}.", judge.target.name,
                            without_full_stop(failure->error.value_or("no reply"))),
                "Check it with tokenpace bench.", ExitStatus::no_result);
  }
}

std::optional<bool> Evaluator::ask_judge(const EvalCase& asked, const std::string& answer) {
  if (trim(answer).empty()) return false;
  std::string reference = asked.expected;
  for (const std::string& other : asked.alternatives) reference += "\nAlso correct: " + other;
  Chat chat{.messages = {{.role = Role::system, .text = judges_instructions},
                         {.text = case_for_a_judge(asked.question, reference, answer)}}};
  const llm::Call::Outcome ruling =
      prober_->ask(RequestMaker(of_judge_, 0).plain(std::move(chat), verdict_tokens));
  return ruling.record.status == Status::ok ? ruling_in(ruling.text) : std::nullopt;
}

}  // namespace tokenpace::loadgen
