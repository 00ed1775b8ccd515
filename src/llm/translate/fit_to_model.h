#pragma once
// Changes a request's reasoning and sampling into forms that the target's model takes.

#include "llm/dialect/canonical_request.h"
#include "llm/dialect/model_quirks.h"

namespace tokenpace::translate {

// Returns what a writer will write of it, and what was changed.
llm::Written fit_to_model(llm::CanonicalRequest& ask, const llm::Destination& to);

}  // namespace tokenpace::translate
