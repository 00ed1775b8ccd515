#include "loadgen/runner/turn_size.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "audio/clip.h"
#include "base/units.h"
#include "llm/client/request.h"
#include "loadgen/pipeline/turn_data.h"
#include "loadgen/runner/pipeline_state.h"
#include "model/sizes.h"

namespace tokenpace::loadgen {
namespace {

// Follows the sizes of what a turn hands on, as TurnData does the things themselves.
class TurnSizer {
 public:
  TurnSizer(const BenchmarkSpec& spec, const Chat& input, Guess guess)
      : spec_(spec),
        state_(*spec.target_state->pipeline),
        layout_(state_.layout),
        input_(input),
        most_(guess == Guess::most) {
    if (!input.messages.empty()) text_bytes_ = std::ssize(input.messages.back().text);
  }

  StageSize next(std::size_t place) {
    const pipeline::StageLayout& stage = layout_.stages[place];
    Chat chat = text_of(text_bytes_);
    std::int64_t calls = 1;
    switch (stage.operation) {
      case Operation::transcription:
        chat.speech = input_.speech;
        if (chat.speech) text_bytes_ = chat.speech->duration() / (most_ ? 12ms : 65ms);
        break;
      case Operation::service:
        if (stage.gives_output) add_passages(state_.stages[place]);
        break;
      case Operation::rerank:
        chat.documents.assign(passages_, std::string(passage_bytes_ / passages_, 'a'));
        keep_passages(layout_.passages.value_or(pipeline::usual_passages));
        break;
      case Operation::generation:
        chat = prompt(place);
        // An answer may also take what its reasoning left of the allowance.
        text_bytes_ = (most_ ? 2 * chat.output_cap : input_.output_cap) * bytes_per_token;
        passages_ = passage_bytes_ = 0;
        break;
      case Operation::speech: {
        constexpr std::int64_t usual_sentence = 80;
        const std::int64_t bytes =
            layout_.last(Operation::generation) ? text_bytes_ : passage_bytes_;
        calls = std::min(1 + (bytes / (most_ ? usual_sentence / 8 : usual_sentence)),
                         speech_calls_of(spec_));
        if (!layout_.by_sentence) calls = 1;
        calls += bytes / static_cast<std::int64_t>(pipeline::most_spoken_bytes);
        chat = text_of((bytes + calls - 1) / calls);
        break;
      }
      default:
        break;
    }
    const llm::CallSize size = llm::size_of(state_.stages[place].target(), chat);
    return {calls, most_ ? size.most : size.likely};
  }

 private:
  static Chat text_of(std::int64_t bytes) {
    return {.messages = {{.text = std::string(bytes, 'a')}}};
  }

  // A token is counted for each byte too, so twice the bytes is eight times the usual tokens.
  void add_passages(const StageState& stage) {
    constexpr std::int64_t unseen_passages = 5, unseen_bytes = 2'500;
    const std::int64_t room = most_ ? 2 : 1;
    const bool seen = stage.passages > 0;
    passages_ += room * (seen ? stage.passages : unseen_passages);
    passage_bytes_ += room * (seen ? stage.passage_bytes : unseen_bytes);
    if (layout_.passages && !layout_.last(Operation::rerank) && !most_)
      keep_passages(*layout_.passages);
  }

  // Those that are kept may be the longest.
  void keep_passages(std::int64_t count) {
    if (count >= passages_) return;
    passage_bytes_ = std::min(passage_bytes_, passage_bytes_ * count * (most_ ? 2 : 1) / passages_);
    passages_ = count;
  }

  [[nodiscard]] Chat prompt(std::size_t place) const {
    constexpr std::int64_t salt_bytes = 17;
    Chat chat = text_of(salt_bytes + passage_bytes_ + (2 * passages_) + text_bytes_);
    chat.messages.push_back({.text = layout_.stages[place].system.value_or(
                                 std::string(pipeline::usual_system_prompt(layout_)))});
    if (!input_.messages.empty())
      chat.messages.insert(chat.messages.end(), input_.messages.begin(), input_.messages.end() - 1);
    const BenchmarkSpec model{.target_state = state_.stages[place].target_state.get(),
                              .reasoning_allowance = spec_.reasoning_allowance};
    chat.output_cap = input_.output_cap + model.allowance();
    return chat;
  }

  const BenchmarkSpec& spec_;
  const PipelineState& state_;
  const pipeline::Layout& layout_;
  const Chat& input_;
  bool most_;
  std::int64_t text_bytes_ = 0, passages_ = 0, passage_bytes_ = 0;
};

}  // namespace

std::vector<StageSize> turn_size(const BenchmarkSpec& spec, const Chat& input, Guess guess) {
  TurnSizer sizer(spec, input, guess);
  std::vector<StageSize> sizes(spec.target_state->pipeline->stages.size());
  for (std::size_t place = 0; place < sizes.size(); ++place) sizes[place] = sizer.next(place);
  return sizes;
}

Tokens turn_tokens(const BenchmarkSpec& spec, const Chat& input, Guess guess) {
  Tokens sum;
  for (std::size_t place = 0; const auto& [calls, each] : turn_size(spec, input, guess)) {
    sum.input += calls * each.input;
    sum.output += calls * each.output;
    if (const auto& price = spec.target_state->pipeline->stages[place++].target().price) {
      sum.usd += static_cast<double>(calls) *
                 (guess == Guess::most ? highest_cost(*price, each) : plain_cost(*price, each));
    }
  }
  return sum;
}

Chat usual_turn(const BenchmarkSpec& spec) {
  constexpr double made_up_bytes = 64;
  const Workload& workload = spec.workload;
  double bytes = made_up_bytes;
  double cap = workload.output.mean();
  if (const auto& file = workload.prompts) {
    const auto count = static_cast<double>(file->count);
    const auto with_cap = static_cast<double>(file->with_cap);
    bytes = file->input_bytes / count;
    if (!workload.output_chosen)
      cap = (static_cast<double>(file->cap_sum) + (cap * (count - with_cap))) / count;
  }
  Chat chat{.messages = {{.text = std::string(std::llround(bytes), 'a')}},
            .output_cap = std::llround(cap)};
  if (workload.clips) {
    auto clips = *workload.clips;
    std::ranges::sort(clips, {}, &audio::Clip::duration);
    chat.speech = clips[clips.size() / 2];
  }
  return chat;
}

std::int64_t speech_calls_of(const BenchmarkSpec& spec) {
  constexpr std::int64_t tokens_a_call = 10;
  if (!spec.target_state->pipeline->stages.back().target().limits.rpm)
    return pipeline::most_speech_calls;
  return std::clamp<std::int64_t>(spec.workload.output.median() / tokens_a_call, 2,
                                  pipeline::most_speech_calls);
}

void keep_stage_quotas(BenchmarkSpec& spec) {
  // Turns begin evenly, but their later calls bunch as earlier ones take more or less time.
  constexpr double share_used = 0.9;
  TargetState& target_state = *spec.target_state;
  const Chat input = usual_turn(spec);
  const std::vector<StageSize> likely = turn_size(spec, input, Guess::likely);
  const std::vector<StageSize> most = turn_size(spec, input, Guess::most);
  RateLimits limits;
  for (std::size_t place = 0; place < likely.size(); ++place) {
    const StageState& stage = target_state.pipeline->stages[place];
    const auto keep = [&](const char* name, std::optional<std::int64_t> quota, std::int64_t each) {
      if (!quota || each == 0) return;
      const auto turns = static_cast<std::int64_t>(share_used * static_cast<double>(*quota)) /
                         (each * stage.sharers);
      if (turns == 0) {
        throw Error(fmt::format("the {} of the stage {} does not cover a turn a minute, since a "
                                "turn takes {} of it.",
                                name, stage.target().name, format_count(each)),
                    "Raise it, or lower --output-tokens.");
      }
      limits.rpm = std::min(turns, limits.rpm.value_or(turns));
    };
    const auto& [calls, each] = likely[place];
    keep("rpm", stage.target().limits.rpm, most[place].calls);
    keep("tpm", stage.target().limits.tpm,
         calls * (std::max(each.input, stage.input_tokens.value_or(0)) + each.output));
  }
  target_state.target.limits = limits;
  target_state.rate_limiter.restate(limits);
  spec.conditions.rpm = limits.rpm;
}

}  // namespace tokenpace::loadgen
