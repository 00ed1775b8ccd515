#pragma once

// Changes to the record of a relayed turn, once its response has been read.

#include "model/record.h"

namespace tokenpace::gateway {

// For a turn whose start is not known: it keeps no figure that is counted from there.
void forget_wait(Record& record);

// Makes `answer` the whole of a turn that began with a response of tool calls. Those ended, and the
// answer was asked for, at these times from the turn's start.
void join_after_tools(Record& answer, const Record& calls, double calls_ended_ms, double asked_ms);

}  // namespace tokenpace::gateway
