// What the gateway and the simulator make of a client's request.
#include <bit>

#include "base/base64.h"
#include "gateway/passthrough/passthrough_request.h"
#include "gateway/websocket/messages.h"
#include "gateway/websocket/voice_turns.h"
#include "sim/dialogue.h"
#include "sim/image.h"
#include "sim/operations.h"
#include "sim/vad.h"
#include "sim/wire.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

// The route "m" has a target of each API, and the route "claude" only Anthropic's.
std::shared_ptr<const gateway::WorkerConfig> worker_config() {
  gateway::Setup setup;
  for (const auto& [name, api] : {std::pair{"a", Api::openai_chat}, {"b", Api::anthropic}}) {
    Target target = target_from_url("localhost:1");
    target.name = name;
    target.api = api;
    setup.targets.push_back({.target = target, .route = {.origin = target.url}});
  }
  setup.routes["m"].targets = {"a", "b"};
  setup.routes["claude"].targets = {"b"};
  return std::make_shared<gateway::WorkerConfig>(
      gateway::WorkerConfig{.snapshot = gateway::make_snapshot(std::move(setup), nullptr)});
}

// A path, headers as NAME:VALUE, an empty line and a body.
net::ReceivedRequest request_in(std::string_view input) {
  net::ReceivedRequest request;
  request.head.method = "POST";
  request.head.target = take_line(input);
  for (std::string_view line = take_line(input); !line.empty(); line = take_line(input)) {
    const std::size_t colon = std::min(line.find(':'), line.size() - 1);
    request.head.headers.push_back(
        {std::string(line.substr(0, colon)), std::string(line.substr(colon + 1))});
  }
  request.body = input;
  return request;
}

void check_order(std::string_view input) {
  static const auto under = worker_config();
  gateway::ResourceTable resources;
  resources.add(std::array{gateway::Resource{.id = hash_of("resp_1"), .target = hash_of("a")}});
  gateway::RequestContext context(under, request_in(input), nullptr);
  const bool passes = !context.is_call();
  const auto problem =
      passes ? read_passthrough(context, resources, [](const auto& /*any*/) { return true; })
             : read_call(context, resources);
  if (problem) {
    require(problem->status >= 400 && problem->status < 500 && !problem->message.empty(),
            "a refusal is the client's error, and says why");
    return;
  }
  const routing::RouteRequest& route_request = context.route_request;
  require(route_request.allowed != 0 &&
              route_request.allowed < routing::bit(context.route->upstreams.size()),
          "an accepted request has a target of its route");
  require(!(passes || context.is_stateful()) || std::has_single_bit(route_request.allowed),
          "what builds on stored state goes to one target");
  require(!context.endpoint.standard ||
              (route_request.tokens >= 0 && is_json(context.request.body, Strings::unchecked)),
          "an accepted call is JSON");
  if (context.form && !context.form->model.empty()) {
    const std::string renamed = with_model(context.request.body, *context.form, "other");
    require(renamed.size() + context.form->model.size() == context.request.body.size() + 5,
            "only the model of a form is replaced");
  }
  for (const std::string& label : {context.model, context.budget.value_or("")})
    require_same(printable(label), label, "what is stored of it is plain text");
}

void check_job(std::string_view input) {
  const sim::Settings settings;
  for (const sim::WireFormat* format : sim::wire_formats) {
    const auto read = sim::read_job({.format = format}, input, settings, {});
    const std::int64_t counted = sim::count_tokens(*format, input);
    const auto* job = std::get_if<sim::Job>(&read);
    if (job == nullptr) continue;
    require(job->output_tokens >= job->reasoning_tokens && job->reasoning_tokens >= 0 &&
                job->prompt.tokens() <= job->quota_tokens && job->quota_tokens <= settings.context,
            "a job fits the model");
    require(counted == job->prompt.tokens() || contains(input, "generateContentRequest"),
            "the counting endpoint agrees with the model");
  }
}

// Each line is a message of a relayed voice session: the client's if it begins with ">".
template <Api api>
void check_voice(std::string_view input) {
  static const auto config = worker_config();
  gateway::RequestContext context(config, {}, nullptr);
  context.model = "m";
  context.route = context.snapshot().route_for("m");
  gateway::VoiceTurns turns(api, gateway::VoiceTurns::Kind::conversation, {});
  Instant at = Instant{} + 1h;
  std::size_t begun = 0;
  for (; !input.empty(); at += 100ms) {
    const std::string_view line = take_line(input);
    if (!line.starts_with('>')) {
      begun += turns.from_target(line, at) ? 1 : 0;
      continue;
    }
    const JsonObject message = scan_object(line.substr(1));
    if (gateway::refusal_of_message(message)) continue;
    turns.from_client(llm::realtime::scan_client_event(api, message), at);
    const auto sent = gateway::with_targets_model(api, message, gateway::models_in(message, true),
                                                  context, *context.route->upstreams[0]);
    if (!sent) continue;
    for (const JsonSpan model : gateway::models_in(scan_object(*sent), true))
      require(gateway::model_named(api, model) == "m", "no message changes the route's model");
  }
  turns.end({Status::truncated, "gone"}, true, at);
  const std::vector<gateway::VoiceTurns::Turn> finished = turns.take_finished();
  require(begun == 0 || !finished.empty(), "a turn that began is recorded");
  for (const auto& [record, start, end] : finished) {
    require(start <= end && record.ttfo_ms.value_or(0) >= 0, "no wait is negative");
    require(record.untimed != true || !record.ttfo_ms, "an untimed turn has no wait");
  }
}

void check_operation(std::string_view input) {
  const sim::Settings settings;
  const net::ReceivedRequest request = request_in(input);
  for (const sim::OperationReader read : {sim::read_embeddings, sim::read_rerank, sim::read_search,
                                          sim::read_transcription, sim::read_speech}) {
    sim::Job job;
    if (read(request, settings, job)) continue;
    require(job.format != nullptr && (job.prepared.empty() || is_json(job.prepared)),
            "an accepted call has a reply", job.prepared);
  }
}

// The same bytes as an image and as a caller's sound.
void check_media(std::string_view input) {
  const std::string base64 = to_base64(input);
  require(sim::image_tokens(base64) >= 0, "an image has a count");
  for (const sim::Coding coding : {sim::Coding::pcm, sim::Coding::mu_law, sim::Coding::a_law}) {
    const auto samples = sim::decode_sound(base64, coding);
    if (!samples) continue;
    sim::Vad vad;
    vad.set_silence(10ms);
    bool speaking = false;
    vad.add(*samples, sim::rate_of(coding), {}, [&](sim::Vad::Change change) {
      speaking = !speaking;
      require(speaking == (change == sim::Vad::Change::started) && vad.speech_end() <= vad.heard(),
              "speech starts and stops by turns, within the sound");
    });
  }
}

}  // namespace

std::vector<Check> checks() {
  return {{"order", check_order},
          {"job", check_job},
          {"operation", check_operation},
          {"media", check_media},
          {"realtime", check_voice<Api::openai_realtime>},
          {"live", check_voice<Api::gemini_live>}};
}

}  // namespace tokenpace::fuzz
