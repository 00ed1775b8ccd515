#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::llm::realtime {

const Dialect openai{.api = Api::openai_realtime, .endpoint = "/realtime"};
const Dialect gemini_live{
    .api = Api::gemini_live,
    .endpoint = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"};

}  // namespace tokenpace::llm::realtime
