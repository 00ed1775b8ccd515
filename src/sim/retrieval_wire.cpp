// Embeddings, reranking and search. Each reply is made on arrival, so that it can leave on time.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "base/base64.h"
#include "base/hash.h"
#include "base/json.h"
#include "sim/operations.h"
#include "sim/wire.h"
#include "sim/words.h"

namespace tokenpace::sim {
namespace {

constexpr std::int64_t most_inputs = 2'048, usual_dimensions = 384, most_dimensions = 4'096;

class PreparedWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  void tokens(std::string& /*out*/, std::int64_t /*first*/, std::int64_t /*count*/) override {}
  void ending(std::string& /*out*/) override {}
  std::string whole_reply() override { return job_.prepared; }
};

constexpr WireFormat prepared_wire{.api = Api::http, .make = make_wire<PreparedWire>};

void prepare(Job& job, std::string body) {
  job.format = &prepared_wire;
  job.output_tokens = 1;
  job.prepared = job.faults.has(Fault::not_json) ? "this is not JSON" : std::move(body);
}

// How many of the items that were asked for the reply holds.
std::size_t items_given(const Job& job, std::size_t asked) {
  if (job.faults.has(Fault::empty)) return 0;
  return job.faults.has(Fault::short_output) ? asked / 2 : asked;
}

std::vector<float> unit_vector(std::uint64_t seed, std::int64_t dimensions) {
  Random random(seed);
  std::vector<float> vector(dimensions);
  double squares = 0;
  for (float& value : vector) {
    value = static_cast<float>(random.uniform() - 0.5);
    squares += value * value;
  }
  for (float& value : vector) value /= static_cast<float>(std::sqrt(squares));
  return vector;
}

// An input is a text or a list of token ids. Returns the hash of each.
std::vector<std::uint64_t> read_inputs(Json input, Prompt& prompt) {
  std::vector<std::uint64_t> hashes;
  const auto add = [&](Json one) {
    prompt.add_text(one.text());
    one.for_each_item([&](Json /*id*/) { prompt.add_opaque(1); });
    hashes.push_back(one.is_string() ? hash_of(one.text()) : hash_of(one.dump()));
  };
  if (input.is_string() || input.first().count()) {
    add(input);
  } else {
    input.for_each_item(add);
  }
  return hashes;
}

std::string usage_member(const Job& job) {
  if (!job.include_usage) return {};
  return fmt::format(R"(,"usage":{{"prompt_tokens":{0},"total_tokens":{0}}})", job.prompt.tokens());
}

std::string_view document_text(Json document) {
  return document.is_string() ? document.text() : document["text"].text();
}

struct Ranked {
  double score;
  std::size_t index;
  std::string_view text;
};

}  // namespace

std::optional<Refusal> read_embeddings(const net::ReceivedRequest& request,
                                       const Settings& settings, Job& job) {
  const Json body = parse_request(request.body);
  std::vector<std::uint64_t> inputs = read_inputs(body["input"], job.prompt);
  if (inputs.empty() || std::ssize(inputs) > most_inputs)
    return invalid("The body must be a JSON object whose 'input' has 1 to 2,048 items.");
  const std::int64_t dimensions = body["dimensions"].count().value_or(usual_dimensions);
  if (dimensions < 1 || dimensions > most_dimensions)
    return invalid("'dimensions' must be from 1 to 4,096.");
  if (auto refused = refuse_model(body["model"].text(), settings)) return refused;

  inputs.resize(items_given(job, inputs.size()));
  const bool as_base64 = body["encoding_format"].text() == "base64";
  std::string data;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const std::vector<float> vector = unit_vector(inputs[index], dimensions);
    const std::string_view bytes(reinterpret_cast<const char*>(vector.data()),
                                 vector.size() * sizeof(float));
    data += fmt::format(
        R"({}{{"object":"embedding","index":{},"embedding":{}}})", index == 0 ? "" : ",", index,
        as_base64 ? json_string(to_base64(bytes)) : fmt::format("[{}]", fmt::join(vector, ",")));
  }
  prepare(job, fmt::format(R"({{"id":"{}","object":"list","model":{},"data":[{}]{}}})", job.id,
                           json_string(settings.model), data, usage_member(job)));
  return std::nullopt;
}

// A request with `texts` is TEI's, and gets TEI's bare list.
std::optional<Refusal> read_rerank(const net::ReceivedRequest& request, const Settings& settings,
                                   Job& job) {
  const Json body = parse_request(request.body);
  const std::string_view query = body["query"].text();
  const bool tei = body.has("texts");
  std::vector<Ranked> ranked;
  body[tei ? "texts" : "documents"].for_each_item([&](Json document) {
    const std::string_view text = document_text(document);
    ranked.push_back({Random(hash_of(text, hash_of(query))).uniform(), ranked.size(), text});
    job.prompt.add_text(text);
  });
  if (query.empty() || ranked.empty() || std::ssize(ranked) > most_inputs)
    return invalid("The body must be a JSON object with 'query', and 1 to 2,048 'documents'.");
  if (auto refused = refuse_model(body["model"].text(), settings)) return refused;
  // A cross-encoder reads the query again with each document.
  Prompt question;
  question.add_text(query);
  job.prompt.add_opaque(question.tokens() * std::ssize(ranked));

  std::ranges::sort(ranked, std::greater{}, &Ranked::score);
  ranked.resize(items_given(
      job, std::min<std::size_t>(body["top_n"].count().value_or(most_inputs), ranked.size())));
  std::string list;
  JsonWriter json(list);
  json.begin_array();
  for (const auto& [score, index, text] : ranked) {
    json.begin_object().field("index", static_cast<std::int64_t>(index));
    json.field(tei ? "score" : "relevance_score", score);
    if (body["return_text"].is_true()) json.text("text", text);
    if (body["return_documents"].is_true())
      json.key("document").begin_object().text("text", text).end_object();
    json.end_object();
  }
  json.end_array();
  if (tei && job.include_usage)
    job.headers.push_back({"x-compute-tokens", std::to_string(job.prompt.tokens())});
  prepare(job, tei ? list
                   : fmt::format(R"({{"id":"{}","model":{},"results":{}{}}})", job.id,
                                 json_string(settings.model), list, usage_member(job)));
  return std::nullopt;
}

// Each query has passages of its own, so a prefix cache gains no more than it would from real ones.
std::optional<Refusal> read_search(const net::ReceivedRequest& request, const Settings& settings,
                                   Job& job) {
  constexpr std::int64_t passage_tokens = 64, label_tokens = 4;
  const Json body = parse_request(request.body);
  const std::int64_t limit = body["limit"].count().value_or(settings.passages);
  if (!body["query"] || limit > most_inputs)
    return invalid("The body must be a JSON object with 'query', and any 'limit' up to 2,048.");
  job.prompt.add_text(body["query"].text());
  Random random(hash_of(body["query"].dump()));
  const std::string text = made_up_text(passage_tokens - label_tokens, settings.sentence_tokens);
  std::vector<std::string> passages(items_given(job, limit));
  for (std::string& passage : passages)
    passage = fmt::format("Passage {:06}: {}", random.next() % 1'000'000, text);
  std::string reply;
  JsonWriter(reply).begin_object().text("id", job.id).texts("passages", passages).end_object();
  prepare(job, std::move(reply));
  return std::nullopt;
}

}  // namespace tokenpace::sim
