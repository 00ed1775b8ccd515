#include "loadgen/runner/call_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/base64.h"
#include "llm/client/request.h"
#include "loadgen/workload/image.h"
#include "loadgen/workload/synthetic.h"

namespace tokenpace::loadgen {

PromptSizer& CallInputs::sizer_of(TargetState& target_state) { return target_state.sizers[{}]; }

CallInputs::CallInputs(const BenchmarkSpec& spec)
    : operation_(operation_of(spec.target_state->target.api)),
      workload_(spec.workload),
      batch_size_(spec.conditions.batch_size.value_or(1)),
      stream_(spec.conditions.stream),
      salts_texts_(spec.conditions.cache_mode == "cold"),
      sizer_(sizer_of(*spec.target_state)),
      accepted_(spec.target_state->accepted_input) {}

std::int64_t CallInputs::texts_needed() const {
  return operation_ == Operation::embeddings ? batch_size_ : 1;
}

// The same words in a new order, so that every text of one length costs the same. A few words have
// too few orders.
std::string CallInputs::made_up(std::int64_t words) {
  constexpr std::int64_t enough_to_shuffle = 12;
  std::string text;
  if (words >= enough_to_shuffle) {
    append_words(text, 0, words, salts_.next());
  } else {
    for (std::int64_t word = 0; word < std::max<std::int64_t>(words, 1); ++word) {
      const auto place = static_cast<std::int64_t>(salts_.next() % 1'000'000);
      append_words(text, place, place + 1, 0);
    }
  }
  return text.substr(1) + (operation_ == Operation::speech ? "." : "");
}

std::string CallInputs::sized(Random& lengths) {
  const std::int64_t tokens = workload_.input.draw(lengths);
  return made_up(sizer_.calibrated() ? sizer_.words_for(tokens) : tokens);
}

// Digits would take seconds to say, and what a service looks up must stay as it is.
void CallInputs::salt(std::string& text) {
  constexpr std::int64_t spoken_words = 3;
  if (!salts_texts_ || operation_ == Operation::service) return;
  text = operation_ == Operation::speech ? text + " " + made_up(spoken_words)
                                         : salt_text(salts_.next()) + " " + text;
}

std::string CallInputs::made_up_vector() {
  std::vector<double> numbers(static_cast<std::size_t>(workload_.dimensions));
  double squares = 0;
  for (double& number : numbers) {
    number = salts_.normal();
    squares += number * number;
  }
  for (double& number : numbers) number /= std::sqrt(squares);
  return fmt::format("[{:.8f}]", fmt::join(numbers, ","));
}

Chat CallInputs::next(std::vector<std::string> texts,
                      const std::shared_ptr<const audio::Clip>& clip, Random& lengths) {
  constexpr std::int64_t query_words = 12;
  if (workload_.chat && !clip) return *workload_.chat;
  Chat chat{.stream = stream_};
  if (operation_ == Operation::transcription) {
    if (clip) chat.speech = salted(*clip, salts_.next());
    return chat;
  }
  const bool has_documents = operation_ == Operation::rerank || workload_.sends_documents;
  for (std::string& text : texts) salt(text);
  while (std::ssize(texts) < texts_needed())
    texts.push_back(has_documents ? made_up(query_words) : sized(lengths));
  chat.messages = {{.text = texts.front()}};
  if (texts.size() > 1) chat.documents = std::move(texts);
  while (has_documents && std::ssize(chat.documents) < batch_size_)
    chat.documents.push_back(sized(lengths));
  if (workload_.dimensions > 0) chat.embedding = made_up_vector();
  return chat;
}

Chat CallInputs::least(std::string text) {
  // Only the user's own input is sure to be one that these can answer.
  if (accepted_ && (operation_ == Operation::transcription || operation_ == Operation::service)) {
    Chat chat = *accepted_;
    if (chat.speech) chat.speech = salted(*chat.speech, salts_.next());
    return chat;
  }
  Chat chat{.messages = {{.text = text}}};
  if (operation_ == Operation::rerank) chat.documents = {std::move(text)};
  return chat;
}

Request call_request(const Target& target, const net::Route& route, Chat input) {
  const llm::CallSize size = llm::size_of(target, input);
  Request request{.likely = size.likely, .most = size.most};
  if (is_plain_call(operation_of(target.api)))
    request.wire = net::render(route, llm::http_request(target, input));
  request.input = std::make_shared<Chat>(std::move(input));
  return request;
}

std::shared_ptr<const audio::Clip> salted(const audio::Clip& clip, std::uint64_t salt) {
  auto copy = std::make_shared<audio::Clip>(clip);
  for (std::int16_t& sample : copy->samples | std::views::take(64)) {
    sample = static_cast<std::int16_t>(static_cast<std::uint16_t>(sample) ^ (salt & 1U));
    salt >>= 1U;
  }
  return copy;
}

void add_images(Chat& chat, const Conditions& conditions, std::uint64_t seed) {
  if (!conditions.images) return;
  const auto backwards = std::views::reverse(chat.messages);
  const auto last = std::ranges::find(backwards, Role::user, &Message::role);
  Message& message = last == backwards.end() ? chat.messages.emplace_back() : *last;
  const ImageSize size = parse_image_size(conditions.image_size.value_or(ImageSize().text()));
  Random seeds(seed);
  while (std::ssize(message.images) < *conditions.images)
    message.images.push_back(to_base64(png_file(size, seeds.next())));
}

ImageTokens image_tokens(const Conditions& conditions, const TargetState& target_state) {
  if (!conditions.images) return {};
  if (const auto& counted = target_state.image_tokens)
    return {*counted, *counted + (*counted / 20)};
  const ImageSize size = parse_image_size(conditions.image_size.value_or(ImageSize().text()));
  return {*conditions.images * size.likely_tokens(), *conditions.images * size.most_tokens()};
}

}  // namespace tokenpace::loadgen
