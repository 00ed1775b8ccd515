// What the gateway and the simulator make of a client's request.
#include <bit>

#include "gateway/passthrough/passthrough_request.h"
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

}  // namespace

std::vector<Check> checks() { return {{"order", check_order}, {"job", check_job}}; }

}  // namespace tokenpace::fuzz
