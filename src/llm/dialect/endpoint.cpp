#include "llm/dialect/endpoint.h"

#include <array>

#include "llm/dialect/dialect.h"

namespace tokenpace::llm {
namespace {

struct KnownPath {
  std::string_view rest;
  Endpoint endpoint;
};

constexpr Endpoint extra(Api call, Api client = Api::openai_chat) { return {client, call}; }

// The calls that generate no text. Each API's embeddings are recorded under one name.
constexpr auto known_paths = std::to_array<KnownPath>({
    {"/embeddings", {.call = Api::openai_embeddings, .standard = true}},
    {"/embed", extra(Api::openai_embeddings)},      // TEI, Cohere
    {"/v2/embed", extra(Api::openai_embeddings)},   // Cohere
    {"/embedding", extra(Api::openai_embeddings)},  // llama.cpp
    {"/api/embed", extra(Api::openai_embeddings, Api::ollama)},
    {"/api/embeddings", extra(Api::openai_embeddings, Api::ollama)},
    {"/rerank", extra(Api::rerank)},
    {"/v2/rerank", extra(Api::rerank)},
    {"/reranking", extra(Api::rerank)},
    {"/audio/speech", extra(Api::openai_speech)},
    {"/audio/transcriptions", extra(Api::openai_transcriptions)},
    {"/audio/translations", extra(Api::openai_transcriptions)},
});

bool is_geminis_embedding(std::string_view rest) {
  return (rest.starts_with("/models/") || rest.starts_with("/v1beta/models/")) &&
         (rest.ends_with(":embedContent") || rest.ends_with(":batchEmbedContents"));
}

std::optional<Endpoint> call_posted_to(std::string_view path, std::string_view rest) {
  if (const auto api = api_called_at(path)) return Endpoint{*api, api, true};
  if (is_geminis_embedding(rest)) return extra(Api::openai_embeddings, Api::gemini);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  for (const KnownPath& known : known_paths) {
    if (equals_ignoring_case(rest, known.rest)) return known.endpoint;
  }
  return std::nullopt;
}

}  // namespace

Endpoint endpoint_at(std::string_view method, std::string_view path, std::string_view rest,
                     const Headers& headers) {
  const auto call =
      equals_ignoring_case(method, "POST") ? call_posted_to(path, rest) : std::nullopt;
  return call ? *call : Endpoint{.client = api_of_other(rest, headers)};
}

}  // namespace tokenpace::llm
