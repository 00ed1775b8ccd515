#include "translate/request.h"

#include "translate/ask.h"

namespace tokenpace::translate {

bool can_translate(Api from, Api to) {
  const auto converses = [](Api api) { return api == Api::openai_chat || api == Api::anthropic; };
  return from != to && converses(from) && (converses(to) || to == Api::gemini);
}

Translated translate_request(Api from, const JsonObject& body, const Destination& to) {
  try {
    const Ask ask = from == Api::anthropic ? read_anthropic(body) : read_openai(body);
    if (to.api == Api::gemini) return {.body = write_gemini(ask, to)};
    return {.body = to.api == Api::anthropic ? write_anthropic(ask, to) : write_openai(ask, to)};
  } catch (const Untranslatable& refusal) {
    return {.refused = refusal.what()};
  }
}

}  // namespace tokenpace::translate
