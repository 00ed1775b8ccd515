#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/techniques/batch/batch_store.h"
#include "llm/translate/errors.h"

// OpenAI's files and batches calls, answered from a shelf.
namespace tokenpace::gateway::batch {

struct Call {
  std::string_view method, path, query;  // the path less "/v1"
  std::string_view content_type, body;
  std::string owner;
};

// False for what is a provider's business, such as a file for another purpose.
bool is_ours(const Call& call);

struct BatchRoute {
  std::string route;
  bool via_provider = false;
};
using Lanes = std::function<std::optional<BatchRoute>(const std::string& model)>;

struct Reply {
  std::string json;
  std::optional<translate::Problem> problem;
  std::optional<File> download;
};

Reply answer(BatchStore& batch_store, const Call& call, const Lanes& lanes);  // Throws Error.

}  // namespace tokenpace::gateway::batch
