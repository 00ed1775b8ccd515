#pragma once
// The programs that a search runs: the engine, its help, and what makes its files. Throws Error.
#include <cstdint>
#include <optional>

#include "commands/tune/child_process.h"
#include "commands/tune/launch_history.h"
#include "commands/tune/variants.h"
#include "model/target.h"
#include "net/route.h"

namespace tokenpace::tune {

std::uint16_t free_port();  // on loopback

// Nothing once it is; else what was lacking when it ended, the time ran out or we were interrupted.
std::optional<std::string> await_ready(ChildProcess& engine, const config::Recipe& recipe,
                                       const Target& target, const net::Route& route);

// Notes what went wrong in `launch`, with the end of the log. The child must have been stopped.
void record_failure(Launch& launch, const ChildProcess& child, LaunchFailure failure,
                    const std::string& cause);

// Unless it is there already. False where it could not be, and `launch` then says why.
bool make(const BuildStep& build_step, Launch& launch);

// Leaves out the options whose flags it lacks. Says so where the help could not be had.
std::optional<Warning> check_against_help(Variants& variants);

}  // namespace tokenpace::tune
