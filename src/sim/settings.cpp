#include "sim/settings.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/value.h"

namespace tokenpace::sim {
namespace {

// Made-up models, at speeds typical of small, middling, large and reasoning ones, and of the
// other parts of a search or a voice agent.
std::vector<Settings> profiles() {
  return {
      {.model = "sim/fast",
       .base_delay = 90ms,
       .prefill_per_token = 60us,
       .tpot = 4ms,
       .jitter = 0.12},
      {.model = "sim/mid",
       .base_delay = 220ms,
       .prefill_per_token = 160us,
       .tpot = 16ms,
       .jitter = 0.2},
      {.model = "sim/frontier",
       .base_delay = 450ms,
       .prefill_per_token = 400us,
       .tpot = 28ms,
       .jitter = 0.25},
      {.model = "sim/thinking",
       .base_delay = 220ms,
       .prefill_per_token = 160us,
       .tpot = 8ms,
       .jitter = 0.2,
       .reasoning_tokens = 200},
      {.model = "sim/embed",
       .api = Api::openai_embeddings,
       .base_delay = 20ms,
       .prefill_per_token = 10us,
       .jitter = 0.12},
      {.model = "sim/rerank",
       .api = Api::rerank,
       .base_delay = 30ms,
       .prefill_per_token = 40us,
       .jitter = 0.12},
      {.model = "sim/search", .api = Api::http, .base_delay = 35ms, .jitter = 0.2},
      {.model = "sim/stt",
       .api = Api::openai_transcriptions,
       .base_delay = 110ms,
       .prefill_per_token = 1ms,
       .tpot = 3ms,
       .jitter = 0.12},
      {.model = "sim/tts",
       .api = Api::openai_speech,
       .base_delay = 80ms,
       .jitter = 0.12,
       .wait_per_character = 300us,
       .leading_silence = 40ms,
       .speech_speed = 20},
      {.model = "sim/realtime",
       .api = Api::openai_realtime,
       .base_delay = 180ms,
       .prefill_per_token = 200us,
       .tpot = 8ms,
       .jitter = 0.12,
       .leading_silence = 20ms,
       .speech_speed = 10},
  };
}

}  // namespace

Settings profile(std::string_view name) {
  const std::string model = fmt::format("{}{}", name.starts_with("sim/") ? "" : "sim/", name);
  std::vector<std::string> names;
  for (const Settings& settings : profiles()) {
    if (settings.model == model) return settings;
    names.push_back(settings.model);
  }
  throw Error(fmt::format("there is no simulated model \"{}\".", name),
              fmt::format("{}The models are {}.", suggest(model, names), join(names, ", ")));
}

void add_fault(Settings& settings, std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string_view name = trim(text.substr(0, equals));
  const auto fault = enum_named<Fault>(name);
  if (!fault) {
    constexpr auto all = names_of(Fault{});
    const std::vector<std::string> names(all.begin(), all.end());
    throw Error(fmt::format("there is no fault \"{}\".", name),
                fmt::format("{}The faults are {}.", suggest(name, names), join(names, ", ")));
  }
  settings.faults[*fault] =
      equals == std::string_view::npos ? 1 : parse_share("--fault", text.substr(equals + 1));
}

}  // namespace tokenpace::sim
