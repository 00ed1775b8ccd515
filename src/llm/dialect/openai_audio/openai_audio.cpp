#include "llm/dialect/openai_audio/openai_audio.h"

namespace tokenpace::llm::openai_audio {

const Dialect transcriptions{.api = Api::openai_transcriptions,
                             .endpoint = "/audio/transcriptions"};
const Dialect speech{.api = Api::openai_speech, .endpoint = "/audio/speech"};

}  // namespace tokenpace::llm::openai_audio
