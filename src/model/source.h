#pragma once
// Which command made a run. Run::source stays text, since an import may name any other tool.

#include "model/run.h"

namespace tokenpace::inline model {

enum class Source : std::uint8_t {
  bench,
  demo,
  compare,
  explain,
  pick,
  tune,
  watch,
  serve,
  collect,
  plan
};
constexpr std::array<std::string_view, 10> names_of(Source /*tag*/) {
  return {"bench", "demo",  "compare", "explain", "pick",
          "tune",  "watch", "serve",   "collect", "plan"};
}

inline bool made_by(const Run& run, Source source) { return run.source == name_of(source); }

}  // namespace tokenpace::inline model
