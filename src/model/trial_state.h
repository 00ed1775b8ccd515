#pragma once
// What a gateway keeps of a trial beside its records, as state of its run.
#include <optional>
#include <string>

#include "base/json_writer.h"

namespace tokenpace::inline model {

struct TrialState {
  std::string to_adopt;
  double tolerance = 0.05;
  std::optional<std::string> stopped;  // why

  static std::string name_for(const std::string& trial) { return "trial " + trial; }

  static void fields(auto& self, auto&& visit) {
    visit("to_adopt", self.to_adopt);
    visit("tolerance", self.tolerance);
    visit("stopped", self.stopped);
  }
};

inline std::string to_json(const TrialState& state) {
  std::string out;
  JsonWriter(out).begin_object().fields(state).end_object();
  return out;
}

}  // namespace tokenpace::inline model
