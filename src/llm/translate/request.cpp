#include "llm/translate/request.h"

#include <algorithm>

#include "llm/dialect/dialect.h"
#include "llm/dialect/signatures.h"
#include "llm/translate/fit_to_model.h"

namespace tokenpace::translate {
namespace {

using llm::Part;
using On = llm::Signature::On;

// Leaves each signature that the target's API made where it was at first, and no other.
void keep_own_signatures(llm::CanonicalRequest& ask, Api from, Api to) {
  for (llm::Turn& turn : ask.turns) {
    std::string_view of_next_call;
    for (Part& part : turn.parts) {
      if (llm::is_wrapped_signature(part.signature)) {
        const auto inner =
            llm::unwrapped(JsonSpan(ask.keep('"' + std::string(part.signature) + '"')).text());
        part.signature = {};
        if (!inner || inner->signer != to) continue;
        const bool moves = inner->on == On::call && part.kind != Part::Kind::call;
        (moves ? of_next_call : part.signature) = ask.keep(inner->text);
        if (inner->on == On::redacted_thinking && part.kind == Part::Kind::thinking)
          part.kind = Part::Kind::redacted_thinking;
      } else if (part.signer.value_or(from) != to) {
        part.signature = {};
      }
      if (part.kind == Part::Kind::call && !of_next_call.empty())
        part.signature = std::exchange(of_next_call, {});
    }
    std::erase_if(turn.parts, [](const Part& part) {
      return part.signature.empty() && (part.kind == Part::Kind::redacted_thinking ||
                                        (part.kind == Part::Kind::thinking && part.text.empty()));
    });
  }
}

// Only OpenAI's APIs have a setting for it.
void put_verbosity_in_words(llm::CanonicalRequest& ask, Api to) {
  if (llm::dialect_of(to).family == Api::openai_chat) return;
  const auto found = std::ranges::find_if(ask.sampling, [](const auto& each) {
    return each.first == "verbosity" && (each.second.is("low") || each.second.is("high"));
  });
  if (found == ask.sampling.end()) return;
  ask.system.push_back(
      {.text = found->second.is("low") ? "Keep your answers brief." : "Answer in full detail."});
  ask.sampling.erase(found);
}

}  // namespace

Translated translate_request(Api from, const JsonObject& body, const llm::Destination& to,
                             bool stream) {
  try {
    llm::CanonicalRequest ask = llm::dialect_of(from).client.read_request(body);
    ask.stream = ask.stream || stream;
    keep_own_signatures(ask, from, to.api);
    put_verbosity_in_words(ask, to.api);
    ToolChanges tool_changes = flatten_tools(ask, to);
    llm::Destination fitted = to;
    fitted.quirks = llm::with_models_quirks(to.quirks, to.api, to.model.value_or(""));
    llm::Written written = fit_to_model(ask, fitted);
    return {.body = llm::dialect_of(to.api).upstream.write_request(ask, fitted),
            .tool_changes = std::move(tool_changes),
            .written = std::move(written)};
  } catch (const llm::Untranslatable& refusal) {
    return {.refused = refusal.what(), .fix = refusal.fix};
  }
}

}  // namespace tokenpace::translate
