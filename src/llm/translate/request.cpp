#include "llm/translate/request.h"

#include "llm/dialect/dialect.h"

namespace tokenpace::translate {

Translated translate_request(Api from, const JsonObject& body, const llm::Destination& to) {
  try {
    const llm::CanonicalRequest ask = llm::dialect_of(from).client.read_request(body);
    return {.body = llm::dialect_of(to.api).upstream.write_request(ask, to)};
  } catch (const llm::Untranslatable& refusal) {
    return {.refused = refusal.what()};
  }
}

}  // namespace tokenpace::translate
