#pragma once
// What goes into a call besides a chat's text: texts to embed, rank or speak, speech, and images.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "audio/clip.h"
#include "base/random.h"
#include "loadgen/generator/task.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

// Is it one request over HTTP that generates no text?
constexpr bool is_plain_call(Operation operation) {
  return operation == Operation::embeddings || operation == Operation::rerank ||
         operation == Operation::transcription || operation == Operation::speech ||
         operation == Operation::service;
}

// Makes the input of each such call. No two are the same, unless the user's own texts are.
class CallInputs {
 public:
  explicit CallInputs(const BenchmarkSpec& spec);

  [[nodiscard]] std::int64_t texts_needed() const;  // of the user's, for one call

  // `texts` are the user's, and empty where they are to be made up.
  Chat next(std::vector<std::string> texts, const std::shared_ptr<const audio::Clip>& clip,
            Random& lengths);
  // The least that the target can be asked, for a probe. `text` is short and new.
  Chat least(std::string text);
  std::string made_up(std::int64_t words);

  [[nodiscard]] static PromptSizer& sizer_of(TargetState& target_state);

 private:
  std::string sized(Random& lengths);
  void salt(std::string& text);
  std::string made_up_vector();

  Operation operation_;
  Workload workload_;
  std::int64_t batch_size_;
  bool stream_, salts_texts_;
  PromptSizer sizer_;
  std::shared_ptr<const Chat> accepted_;
  Random salts_{fresh_seed()};
};

// With no bytes for a call that goes over a WebSocket.
Request call_request(const Target& target, const net::Route& route, Chat input);

// It sounds the same, but no cache of audio has seen it.
std::shared_ptr<const audio::Clip> salted(const audio::Clip& clip, std::uint64_t salt);

// Adds the images that `conditions` ask for to the user's last message.
void add_images(Chat& chat, const Conditions& conditions, std::uint64_t seed);
// What they add to its input tokens.
struct ImageTokens {
  std::int64_t likely = 0, most = 0;
};
ImageTokens image_tokens(const Conditions& conditions, const TargetState& target_state);

}  // namespace tokenpace::loadgen
