#pragma once
// A reply that is of no use until all of it has come: embeddings, a ranking, a service's answer.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/target.h"

namespace tokenpace::llm {

// A request that a client of the gateway wrote. It may have asked for any format, and for what
// tokenpace never would, so a reply that cannot be read is no failure.
struct Relayed {
  static constexpr int openai_rate = 24'000;

  bool asked_for_raw = false;  // samples of speech with no header
  int raw_rate = openai_rate;
  bool has_words = false;  // to be spoken
};

// What is known of its request.
struct Asked {
  const Target* target = nullptr;
  std::optional<std::size_t> items;  // texts to embed, or documents to rank
  bool keep = false;                 // its content is wanted
  std::optional<Relayed> relayed;
};

// `embedding` is the first, as a JSON array, and `ranking` has the places of the request's
// documents, the best first.
struct ReplyContent {
  std::string text, embedding;
  std::vector<std::string> documents;
  std::vector<std::size_t> ranking;
};

// Why a reply with the status of a success is none. It never quotes the server.
using ReplyProblem = std::optional<std::string>;

}  // namespace tokenpace::llm
