#include "llm/dialect/retrieval/retrieval.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "llm/dialect/parts.h"

namespace tokenpace::llm::retrieval {
namespace {

std::string embeddings_body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  if (chat.documents.empty()) {
    body.json.text("input", last_text(chat));
  } else {
    body.json.texts("input", chat.documents);
  }
  return body.finish();
}

std::string rerank_body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  body.json.text("query", last_text(chat));
  body.json.texts(target.quirks.rerank_texts ? "texts" : "documents", chat.documents);
  return body.finish();
}

void read_facts(Json reply, ReplyFacts& facts) {
  keep_first(facts.id, reply["id"]);
  keep_first(facts.model, reply["model"]);
  const Json billed = reply["meta"]["billed_units"];  // Cohere
  update(facts.input_tokens, billed["input_tokens"].count());
  update(facts.input_tokens, reply["prompt_eval_count"].count());                  // Ollama
  update(facts.input_tokens, reply["usageMetadata"]["promptTokenCount"].count());  // Gemini
  update(facts.input_tokens, reply["usage"]["total_tokens"].count());
  update(facts.input_tokens, reply["usage"]["prompt_tokens"].count());
  facts.billing.request_units = billed["search_units"].count().value_or(1);
  read_cost(reply["usage"], facts);
  if (reply["error"] || reply["object"].text() == "error") facts.error = error_message(reply);
}

// `outline` has been through a VectorSkipper.
ReplyProblem read_embeddings(std::string_view outline, const Asked& asked, ReplyFacts& facts,
                             ReplyContent& /*content*/) {
  thread_local JsonParser parser;
  const Json reply = parser.parse(outline);
  read_facts(reply, facts);
  std::int64_t vectors = 0;
  reply["data"].for_each_item([&](Json item) { vectors += item["embedding"].is_true() ? 1 : 0; });
  if (vectors == 0) return "the reply holds no vectors";
  if (!asked.items || std::cmp_equal(vectors, *asked.items)) return std::nullopt;
  return fmt::format("the reply holds {} for {}", base::count_of(vectors, "vector"),
                     base::count_of(static_cast<std::int64_t>(*asked.items), "text"));
}

std::size_t results_due(const Asked& asked, std::size_t documents) {
  if (asked.target == nullptr) return documents;
  for (const auto& [name, json] : asked.target->extra_body) {
    const auto top =
        name == "top_n" || name == "top_k" ? parse_as<std::size_t>(json) : std::nullopt;
    if (top > 0U) return std::min(top.value_or(0), documents);
  }
  return documents;
}

ReplyProblem read_ranking(std::string_view body, const Asked& asked, ReplyFacts& facts,
                          ReplyContent& content) {
  thread_local JsonParser parser;
  const Json reply = parser.parse(body);
  read_facts(reply, facts);
  Json results = reply.is_array() ? reply : reply["results"];  // the former from TEI
  if (!results) results = reply["data"];                       // Voyage
  std::vector<std::pair<double, std::size_t>> scores;
  results.for_each_item([&](Json result) {
    const Json score = result["relevance_score"] ? result["relevance_score"] : result["score"];
    const auto index = result["index"].count();
    if (double number = 0; index && from_value(score.value(), number))
      scores.emplace_back(-number, static_cast<std::size_t>(*index));
  });
  if (scores.empty()) return "the reply holds no scores";
  if (asked.items) {
    std::vector<bool> seen(*asked.items);
    for (const auto& [score, index] : scores) {
      if (index >= seen.size() || seen[index])
        return "the reply scores a document twice, or one that was not sent";
      seen[index] = true;
    }
    if (scores.size() < results_due(asked, seen.size())) {
      return fmt::format("the reply holds {} for {}", base::count_of(std::ssize(scores), "score"),
                         base::count_of(std::ssize(seen), "document"));
    }
  }
  if (!asked.keep) return std::nullopt;
  std::ranges::sort(scores);
  for (const auto& [score, index] : scores) content.ranking.push_back(index);
  return std::nullopt;
}

}  // namespace

constexpr Dialect embeddings{.api = Api::openai_embeddings,
                             .endpoint = "/embeddings",
                             .has_messages = false,
                             .has_tools = false,
                             .has_effort = false,
                             .has_stop = false,
                             .operation = "embeddings",
                             .body = embeddings_body,
                             .read_whole = read_embeddings};

constexpr Dialect rerank{.api = Api::rerank,
                         .endpoint = "/rerank",
                         .has_messages = false,
                         .has_tools = false,
                         .has_effort = false,
                         .has_stop = false,
                         .operation = "rerank",
                         .body = rerank_body,
                         .read_whole = read_ranking};

}  // namespace tokenpace::llm::retrieval
