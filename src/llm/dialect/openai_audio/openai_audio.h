#pragma once
// OpenAI's transcription and speech over HTTP.

#include "llm/dialect/dialect.h"

namespace tokenpace::llm::openai_audio {

extern const Dialect transcriptions, speech;

}  // namespace tokenpace::llm::openai_audio
