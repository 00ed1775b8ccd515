#pragma once

// OpenAI's Files and Batches APIs, answered from a BatchStore.

#include <optional>
#include <string>
#include <string_view>

#include "gateway/techniques/batch/batch_store.h"
#include "gateway/techniques/batch/input.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::gateway::batch {

struct Call {
  std::string_view method, path, query;  // the path less "/v1"
  std::string_view content_type, body;
  std::string owner;
};

// False for a call that the provider must answer, such as a file for another purpose.
bool is_ours(const Call& call);

struct Reply {
  std::string json;
  std::optional<llm::Problem> problem;
  std::optional<File> download;
};

Reply answer(BatchStore& batch_store, const Call& call,
             const BatchRouteLookup& route_for_model);  // Throws Error.

}  // namespace tokenpace::gateway::batch
