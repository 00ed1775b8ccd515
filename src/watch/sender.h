#pragma once
#include <functional>
#include <optional>

#include "call/call.h"
#include "experiments/requests.h"
#include "experiments/subject.h"
#include "load/purse.h"

namespace tokenpace {

// Sends one target's probes, each on a connection that is opened for it beforehand. One thread at a
// time may use it.
class Sender {
 public:
  explicit Sender(Measurement measurement);

  // In USD, for the next step: what it is likely to need, and the most that it should be given.
  struct Need {
    double likely = 0, most = 0;
  };
  Need need();  // Throws Error.

  struct Outcome {
    std::optional<Record> record;    // absent after calibration, or where the money did not suffice
    std::optional<ResultInfo> info;  // where calibration has settled it afresh
    double spent_usd = 0;            // at most
    bool refused = false;            // for want of money
  };
  // Calibrates until the target has once answered, and else sends a probe. It blocks. Throws Error,
  // for what calibration finds wrong only where `fussy`.
  Outcome step(std::optional<double> grant_usd, WallTime wall,
               const std::function<bool()>& interrupted, bool fussy);

 private:
  Outcome calibrate(Purse& purse, const std::function<bool()>& interrupted, bool fussy);
  std::optional<Record> probe(Purse& purse, const std::function<bool()>& interrupted);

  Measurement measurement_;
  Subject& subject_;
  CallSettings call_;
  std::optional<RequestMaker> requests_;
  std::optional<Task> next_;
  double calibration_room_ = 4;  // for retries, as a multiple of its likely cost
  double margin_ = 1;            // by which its needs have proved greater than their bounds
};

}  // namespace tokenpace
