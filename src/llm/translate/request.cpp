#include "llm/translate/request.h"

#include "llm/translate/canonical_request.h"

namespace tokenpace::translate {

Translated translate_request(Api from, const JsonObject& body, const Destination& to) {
  try {
    const CanonicalRequest ask = from == Api::anthropic ? read_anthropic(body) : read_openai(body);
    if (to.api == Api::gemini) return {.body = write_gemini(ask, to)};
    return {.body = to.api == Api::anthropic ? write_anthropic(ask, to) : write_openai(ask, to)};
  } catch (const Untranslatable& refusal) {
    return {.refused = refusal.what()};
  }
}

}  // namespace tokenpace::translate
