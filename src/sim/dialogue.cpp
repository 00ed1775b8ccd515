#include "sim/dialogue.h"

#include <cstring>
#include <utility>

#include "base/base64.h"
#include "sim/words.h"

namespace tokenpace::sim {

void Dialogue::add(Item item) {
  constexpr std::size_t most_items = 1'000;
  if (items_.size() == most_items) items_.pop_front();
  items_.push_back(std::move(item));
}

void Dialogue::add_text(std::string_view role, std::string_view text) {
  add({std::string(role), std::string(text)});
}

void Dialogue::add_sound(Duration length, const std::optional<Arrival>& speech_end) {
  add({.role = "user", .audio_tokens = audio_tokens(length / 1ms)});
  speech_end_ = speech_end;
}

void Dialogue::add_answer(const Job& job) {
  add_text("assistant", made_up_text(job.output_tokens, settings_.sentence_tokens));
}

std::optional<Refusal> Dialogue::answer(const AnswerSettings& wanted, Job& job) {
  if (!wanted.instructions.empty()) job.prompt.add_message("system", wanted.instructions);
  for (const Item& item : items_) {
    if (item.audio_tokens > 0) job.prompt.add_opaque(item.audio_tokens, id_);
    job.prompt.add_message(item.role, item.text);
    job.heard_ms += item.audio_tokens * audio_token_ms;
  }
  job.stream = true;
  job.include_usage = !job.faults.has(Fault::no_usage);
  job.speech_end = std::exchange(speech_end_, {});
  job.quota_tokens = job.prompt.tokens();

  auto asked = items_.empty() ? std::nullopt : length_asked_for(items_.back().text);
  if (!asked) asked = length_asked_for(wanted.instructions);
  const std::int64_t length = answer_length(asked.value_or(settings_.sentence_tokens), job.faults);
  const auto speech_of = [&](std::int64_t characters) {
    return Speech(settings_, characters, job.faults.has(Fault::silent_audio), wanted.coding);
  };
  std::int64_t characters = -1;  // the first space is not spoken
  for (; job.output_tokens < length; ++job.output_tokens) {
    const std::int64_t more =
        characters + characters_in(token_text(job.output_tokens, settings_.sentence_tokens));
    const std::int64_t sound = wanted.spoken ? audio_tokens(speech_of(more).length_ms()) : 0;
    job.capped = job.output_tokens > 0 && job.output_tokens + 1 + sound > wanted.cap;
    if (job.capped) break;
    characters = more;
  }
  if (wanted.spoken) job.speech = speech_of(characters);
  return refuse_over_context(job, settings_);
}

std::optional<std::vector<std::int16_t>> decode_sound(std::string_view base64, Coding coding) {
  const auto bytes = from_base64(base64);
  if (bytes && coding != Coding::pcm) return audio::from_g711(*bytes, law_of(coding));
  if (!bytes || bytes->size() % 2 != 0) return std::nullopt;
  std::vector<std::int16_t> samples(bytes->size() / 2);
  if (!samples.empty()) std::memcpy(samples.data(), bytes->data(), bytes->size());
  return samples;
}

}  // namespace tokenpace::sim
