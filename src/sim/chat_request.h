#pragma once
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "core/random.h"
#include "core/value.h"
#include "sim/prompt.h"
#include "sim/settings.h"

namespace tokenpace::sim {

// The faults that strike one request.
class Faults {
 public:
  Faults() = default;
  Faults(const Settings& settings, Random& random);

  [[nodiscard]] bool has(Fault fault) const { return set_[static_cast<std::size_t>(fault)]; }

 private:
  std::bitset<names_of(Fault{}).size()> set_;
};

struct Refusal {
  int status = 400;
  std::string code, message;
};

// A request that the simulated model will answer, and what the answer will hold.
struct Job {
  std::string id;
  Prompt prompt;
  Faults faults;
  bool stream = false;
  bool include_usage = false;
  bool capped = false;
  std::int64_t reasoning_tokens = 0;
  std::int64_t output_tokens = 0;  // reasoning included
};

std::variant<Job, Refusal> read_chat_request(std::string_view body, const Settings& settings,
                                             const Faults& faults);

}  // namespace tokenpace::sim
