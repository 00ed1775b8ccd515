#pragma once
#include <cstdint>
#include <functional>
#include <optional>

#include "call/call.h"
#include "core/run.h"
#include "experiments/chat_requests.h"

namespace tokenpace {

struct Calibration {
  ChatRequests requests;
  ResultInfo info;                // with the model, the reasoning allowance and notes filled in
  std::optional<Record> failure;  // why there is no point in measuring
};

struct CalibrationOptions {
  CallSettings call;
  std::optional<std::int64_t> reasoning_allowance;  // the user's, else found out
  std::function<bool()> interrupted;
};

// Learns, from a few one-token requests, which model to ask for, which fields the server accepts,
// whether the model reasons, and how many words make the wanted prompt. Throws Error.
Calibration calibrate(ChatRequests requests, ResultInfo info, const CalibrationOptions& options);

}  // namespace tokenpace
