#pragma once
// Compares the arms of the trials in stored runs of the gateway.
#include "commands/compare/driver.h"

namespace tokenpace::compare {

ExitStatus compare_trials(const CompareOptions& options);  // of the one run that it names

}  // namespace tokenpace::compare
