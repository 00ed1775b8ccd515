// What a server sends: replies in each API, refusals, quota headers, model lists and metrics.
// Also the recordings that it is sent.
#include <algorithm>
#include <cmath>

#include "audio/file.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "llm/client/reply_reader.h"
#include "llm/client/turn_reader.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/engine_metrics.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

// Lines of "name: value", up to a blank one.
Headers take_headers(std::string_view& input) {
  Headers headers;
  for (std::string_view line; !(line = take_line(input)).empty();) {
    const std::size_t colon = line.find(':');
    headers.push_back(
        {std::string(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))});
  }
  return headers;
}

void check_figure(std::optional<double> figure, std::string_view name) {
  require(!figure || (std::isfinite(*figure) && *figure >= 0),
          "a figure is finite, and not negative", name);
}

void check_record(const Record& record, std::string_view secret) {
  Record::fields(record, [&](std::string_view name, const auto& field) {
    const Value value = to_value(field);
    if (const auto* text = std::get_if<std::string>(&value)) {
      require_same(printable(*text), *text, "a record's text is safe to show");
      require(!contains(*text, secret), "a record holds no secret", name);
    } else if (double number = 0; from_value(value, number)) {
      check_figure(number, name);
    }
  });
  require((record.status == Status::ok) == !record.error, "a failure has a message");
  require(record.status != Status::ok || record.ttft_ms, "a success has a first token");
}

// Every piece comes at one instant, so that not even the times may depend on the split.
std::string outcome_of(const llm::ReplyReader::Expected& expected, int status,
                       const Headers& headers, const Pieces& body) {
  const std::vector<std::string> secrets{"sk-secret"};
  llm::ReplyReader reader(expected);
  reader.read_head(status, headers);
  for (const auto& piece : body) reader.read_body(view_of(piece), Arrival::exactly(Instant{1s}));
  reader.read_end();
  Record record;
  reader.fill(record, {.secrets = secrets});
  check_record(record, secrets[0]);
  const llm::ReplyContent content = reader.content();
  require(content.embedding.empty() || is_json(content.embedding), "an embedding is JSON");
  std::string outcome = content.text + content.embedding;
  JsonWriter(outcome).fields(record);
  return outcome;
}

// A status, headers, a blank line and a body. "whole" after the status asks for no stream.
template <Api api>
void check_reply(std::string_view input) {
  const std::string_view first = take_line(input);
  const auto status = static_cast<int>(parse_decimal(first.substr(0, 3)).value_or(200));
  const Headers headers = take_headers(input);
  const Target service{.service = HttpService{.output = "/hits/*/text"}};
  const llm::ReplyReader::Expected expected{.api = api,
                                            .stream = !contains(first, "whole"),
                                            .keep_text = true,
                                            .with_quota = false,
                                            .target = api == Api::http ? &service : nullptr,
                                            .items = 2};
  if (api == Api::openai_speech) {
    // The length of each read is rounded, so these times do depend on the split.
    outcome_of(expected, status, headers, cut_up(input));
    return;
  }
  require_same(outcome_of(expected, status, headers, uncut(input)),
               outcome_of(expected, status, headers, cut_up(input)),
               "a reply has the same record wherever it is split");
}

void check_recording(std::string_view input) {
  try {
    const audio::Clip clip = audio::decode_clip(std::string(input), "a.wav");
    require(clip.speech_end > 0 && clip.speech_end <= clip.samples.size(),
            "speech ends inside its clip");
  } catch (const Error& error) {
    require(!error.fix().empty(), "a refusal has a fix");
  }
}

// A message on each line, 10 ms apart. The caller's speech ends at an empty one.
template <Api api>
void check_session(std::string_view input) {
  using Side = llm::TurnReader::Side;
  const std::vector<std::string> secrets{"sk-secret"};
  for (const Side side : {Side::caller, Side::relay}) {
    llm::TurnReader reader(api, side);
    Instant at{1s};
    Instant speech_end = at;
    const auto check_turn = [&] {
      Record record;
      reader.fill(record, {.start = speech_end, .secrets = secrets});
      check_record(record, secrets[0]);
      require(side == Side::relay || record.status != Status::ok || record.output_audio_ms > 0,
              "a caller's success has sound");
      reader.next_turn();
    };
    for (std::string_view rest = input; !rest.empty(); at += 10ms) {
      const std::string_view message = take_line(rest);
      if (message.empty()) reader.speech_sent(speech_end = at, 1s);
      reader.read(message, Arrival::exactly(at));
      if (reader.concluded()) check_turn();
    }
    check_turn();
  }
}

void check_wait(Duration wait) { require(wait >= 0s && wait <= 365 * 24h, "a wait is bounded"); }

void check_quota(std::string_view input) {
  llm::QuotaReport report = llm::read_quota(take_headers(input), WallTime{1'800'000'000s});
  llm::read_refusal(429, input, report);
  check_wait(report.retry_after.value_or(0s));
  for (const auto& allowance :
       {report.requests, report.tokens, report.input_tokens, report.output_tokens}) {
    if (!allowance) continue;
    check_wait(allowance->reset);
    require(allowance->remaining >= 0 && allowance->limit.value_or(0) >= 0,
            "an allowance is not negative");
  }
}

void check_models(std::string_view input) {
  for (const llm::ListedModel& model : llm::decode_models(input))
    require(is_utf8(model.id) && is_utf8(model.owner), "a model's name is UTF-8");
}

// Two readings, with a blank line between them.
void check_metrics(std::string_view input) {
  const std::size_t blank = std::min(input.find("\n\n"), input.size());
  const llm::EngineMeans means =
      llm::means_between(llm::read_engine_metrics(input.substr(0, blank)),
                         llm::read_engine_metrics(input.substr(blank)), 3);
  check_figure(means.queue_ms, "queue_ms");
  check_figure(means.prefill_ms, "prefill_ms");
}

}  // namespace

std::vector<Check> checks() {
  return {{"openai-chat", check_reply<Api::openai_chat>},
          {"openai-completions", check_reply<Api::openai_completions>},
          {"openai-responses", check_reply<Api::openai_responses>},
          {"anthropic", check_reply<Api::anthropic>},
          {"gemini", check_reply<Api::gemini>},
          {"ollama", check_reply<Api::ollama>},
          {"embeddings", check_reply<Api::openai_embeddings>},
          {"rerank", check_reply<Api::rerank>},
          {"transcription", check_reply<Api::openai_transcriptions>},
          {"speech", check_reply<Api::openai_speech>},
          {"http", check_reply<Api::http>},
          {"recording", check_recording},
          {"openai-realtime", check_session<Api::openai_realtime>},
          {"gemini-live", check_session<Api::gemini_live>},
          {"quota", check_quota},
          {"models", check_models},
          {"metrics", check_metrics}};
}

}  // namespace tokenpace::fuzz
