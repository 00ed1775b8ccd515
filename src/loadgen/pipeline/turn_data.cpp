#include "loadgen/pipeline/turn_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/lists.h"
#include "base/units.h"
#include "loadgen/workload/synthetic.h"

namespace tokenpace::pipeline {
namespace {

constexpr std::string_view probes_answer = "Yes, I can.";

llm::Cut too_large(std::string_view what) {
  return {Status::protocol_error,
          fmt::format("{} is over the limit of {} MiB for a turn", what, most_handed_bytes >> 20U)};
}

}  // namespace

std::string_view usual_system_prompt(const Layout& layout) {
  return layout.speaks() ? "You are a voice assistant. Answer in a few short, plain sentences."
                         : "Answer the question briefly. Use any passages that come with it.";
}

std::vector<std::string> passages_in(const llm::Call::Outcome& outcome) {
  const bool one_value = outcome.documents.empty() && !outcome.text.empty();
  return one_value ? std::vector{outcome.text} : outcome.documents;
}

TurnData::TurnData(const TurnPlan& plan, std::shared_ptr<const Chat> input, std::uint64_t salt)
    : plan_(plan), input_(std::move(input)), salt_(salt), found_(plan.stages.size()) {
  if (!input_->messages.empty()) text_ = input_->messages.back().text;
}

Chat TurnData::prompt_for(std::size_t place) const {
  const std::int64_t allowance = plan_.probe ? 0 : plan_.stages[place].reasoning_allowance;
  Chat chat{.output_cap = input_->output_cap + allowance,
            .reasoning_allowance = plan_.stages[place].reasoning_allowance,
            .stream = plan_.stages[place].call.stream,
            .cache_key = plan_.cache_key};
  std::vector<Message>& messages = chat.messages;
  if (place == plan_.layout.last(Operation::generation) && !input_->messages.empty()) {
    messages.assign(input_->messages.begin(), input_->messages.end() - 1);
    chat.settings = input_->settings;
  }
  if (messages.empty() || messages.front().role != Role::system) {
    const auto& own = plan_.layout.stages[place].system;
    messages.insert(messages.begin(),
                    {.role = Role::system,
                     .text = own.value_or(std::string(usual_system_prompt(plan_.layout)))});
  }
  std::string question;
  for (const std::string& passage : passages_) question.append(passage).append("\n\n");
  messages.push_back({.text = question + text_});
  if (plan_.salt == Salt::none) return chat;

  const bool warm = plan_.salt == Salt::after_system;
  messages.front().ends_prefix = warm;
  Message& salted = warm ? messages.back() : messages.front();
  salted.text.insert(0, loadgen::salt_text(salt_ + place) + "\n");
  salted.original.clear();
  return chat;
}

std::optional<Chat> TurnData::input_for(std::size_t place) const {
  const Operation operation = plan_.layout.stages[place].operation;
  if (operation == Operation::generation) return prompt_for(place);
  if (operation == Operation::rerank && passages_.empty()) return std::nullopt;
  Chat chat{.messages = {{.text = text_}}, .stream = plan_.stages[place].call.stream};
  if (operation == Operation::transcription) chat.speech = input_->speech;
  if (operation == Operation::embeddings) chat.documents = {text_};
  if (operation == Operation::rerank || plan_.layout.stages[place].takes_passages)
    chat.documents = passages_;
  if (operation == Operation::service) chat.embedding = embedding_;
  return chat;
}

Chat TurnData::speech_input(std::string text) const {
  return {.messages = {{.text = std::move(text)}}, .stream = plan_.stages.back().call.stream};
}

std::optional<llm::Cut> TurnData::take_passages(std::size_t place, std::vector<std::string> found) {
  const Layout& layout = plan_.layout;
  const StageLayout& stage = layout.stages[place];
  if (!stage.gives_output || stage.step + 1 == layout.steps()) return std::nullopt;
  if (stage.takes_passages) passages_.clear();
  if (layout.passages && !layout.last(Operation::rerank))
    found.resize(std::min(found.size(), static_cast<std::size_t>(*layout.passages)));
  found_count_ += found.size();
  for (const std::string& passage : found) found_bytes_ += passage.size();
  if (found_bytes_ > most_handed_bytes) return too_large("the text of the passages");
  if (found_count_ > most_passages) {
    return llm::Cut{Status::protocol_error,
                    fmt::format("the number of passages is over the limit of {} for a turn",
                                format_count(most_passages))};
  }
  found_[place] = std::move(found);
  return std::nullopt;
}

void TurnData::take_ranking(const std::vector<std::size_t>& ranking) {
  std::vector<std::string> best;
  for (const std::size_t place : ranking) {
    if (place < passages_.size() &&
        std::ssize(best) < plan_.layout.passages.value_or(usual_passages))
      best.push_back(std::move(passages_[place]));
  }
  passages_ = std::move(best);
}

std::optional<llm::Cut> TurnData::take(std::size_t place, const llm::Call::Outcome& outcome) {
  const StageLayout& stage = plan_.layout.stages[place];
  if (stage.operation == Operation::service) return take_passages(place, passages_in(outcome));
  if (stage.operation == Operation::rerank) take_ranking(outcome.ranking);
  if (stage.operation == Operation::embeddings) {
    if (outcome.embedding.size() > most_handed_bytes) return too_large("the embedding");
    embedding_ = outcome.embedding;
  }
  const bool model = stage.operation == Operation::generation;
  if (!model && stage.operation != Operation::transcription) return std::nullopt;

  text_ = model && plan_.probe ? probes_answer : trim(outcome.text);
  passages_.clear();
  if (stage.step + 1 == plan_.layout.steps()) return std::nullopt;
  if (text_.size() > most_handed_bytes) return too_large("the text");
  if (!text_.empty()) return std::nullopt;
  return llm::Cut{Status::empty, model ? "the answer has no text" : "the transcript is empty"};
}

void TurnData::end_step() {
  for (std::vector<std::string>& found : found_) append_all(passages_, std::exchange(found, {}));
}

std::string TurnData::answer() const {
  return plan_.layout.last(Operation::generation) ? text_ : join(passages_, "\n");
}

}  // namespace tokenpace::pipeline
