#pragma once
// What has been said in a realtime session, and the job that answers it. It does no I/O.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/job.h"

namespace tokenpace::sim {

struct AnswerSettings {
  static constexpr std::int64_t largest_cap = 4'096;

  std::string instructions;
  bool spoken = true;
  Coding coding = Coding::pcm;
  std::int64_t cap = largest_cap;  // on the tokens of text and sound together
};

class Dialogue {
 public:
  // The id keeps one session's sound out of another's prefix cache.
  Dialogue(const Settings& settings, std::string id) : settings_(settings), id_(std::move(id)) {}

  void add_text(std::string_view role, std::string_view text);
  void add_sound(Duration length, const std::optional<Arrival>& speech_end);
  void add_answer(const Job& job);

  // Fills in a job that has its format, id and faults, or refuses it.
  std::optional<Refusal> answer(const AnswerSettings& wanted, Job& job);

 private:
  struct Item {
    std::string role, text;
    std::int64_t audio_tokens = 0;
  };

  void add(Item item);

  const Settings& settings_;
  std::string id_;
  std::deque<Item> items_;
  std::optional<Arrival> speech_end_;
};

// Nothing where it is not base64, or ends in half a sample.
std::optional<std::vector<std::int16_t>> decode_sound(std::string_view base64, Coding coding);

}  // namespace tokenpace::sim
