// Disaggregation on a route: its settings and hooks.

#include "gateway/techniques/disaggregation/prefill.h"

#include "config/setting.h"
#include "gateway/proxy/route_technique.h"

namespace tokenpace::gateway::disaggregation {
namespace {

Settings read_settings(const config::Setting& table) {
  Settings read;
  std::optional<std::string> protocol;
  std::optional<std::int64_t> least;
  for (const config::Setting& setting :
       table.members({"protocol", "prefill", "min_tokens", "bootstrap_port"})) {
    const std::string& name = setting.name;
    if (name == "protocol") protocol = setting.choice({"vllm", "sglang"});
    if (name == "prefill") read.prefill = setting.text_or_texts("small");
    if (name == "min_tokens") least = setting.count(0);
    if (name == "bootstrap_port") read.bootstrap_port = setting.count_between(1, 65'535);
  }
  if (!protocol || read.prefill.empty())
    throw table.error("disaggregate needs a protocol and its prefill targets.",
                      R"(Write it like disaggregate = { protocol = "vllm", prefill = ["p1"] }.)");
  read.at_once = protocol == "sglang";
  table.refuse_unless(read.at_once, {"bootstrap_port"}, R"(protocol = "sglang")");
  // SGLang's decode servers take no request that has had no prefill.
  read.min_tokens = least.value_or(read.at_once ? 0 : 256);
  return read;
}

class Disaggregation final : public RouteTechnique {
 public:
  explicit Disaggregation(Settings settings) : settings_(std::move(settings)) {}

  [[nodiscard]] std::string name() const override { return "disaggregate"; }

  void prepare(const RouteDraft& draft) override {
    if (settings_.prefill.size() > config::RouteSettings::most_targets)
      throw draft.error("it has too many prefill targets.", "Give at most 64.");
    for (std::string& each : settings_.prefill) {
      draft.open_beside(each);
      if (std::ranges::count(draft.settings.targets, each) > 0)
        throw draft.error(each + " is given for both prefill and decode.",
                          "The route's targets are the ones that decode.");
    }
    for (std::string each : draft.settings.targets) draft.open_beside(each);
  }

  void attach(Route& route, ConfigSnapshot& snapshot, const Route* /*earlier*/) override {
    route.follows_prefixes = route.has_side_requests = true;
    prefill_route_ = &add_side_route(route, settings_.prefill, snapshot);
  }

  // A client must not be able to direct a transfer of other clients' KV caches.
  void on_request(Worker& /*worker*/, RequestContext& context,
                  ParsedPrompt& /*prompt*/) const override {
    std::vector<BodyField> gone;
    for (const auto& [name, value] : context.body.members) {
      const std::string text = name.text();
      if (text == "kv_transfer_params" || text.starts_with("bootstrap_"))
        gone.push_back({text, ""});
    }
    if (!gone.empty()) context.replace_body(with_members(context.body, gone));
  }

  void on_attempt(Worker& worker, const RequestContext& context, const Upstream& /*upstream*/,
                  Attempt& attempt) const override {
    if ((!settings_.at_once && context.dialect.client.stores_replies) ||
        attempt.lease.features.tokens < static_cast<double>(settings_.min_tokens))
      return;
    if (context.dialect.family != Api::openai_chat || !context.dialect.engine.empty())
      attempt.options.translated = true;
    attempt.side = std::make_unique<PrefillRequest>(worker, context, settings_, *prefill_route_);
  }

  void on_end(const RequestOutcome& outcome, Record& record) const override {
    if (outcome.answering == nullptr || !outcome.answering->side) return;
    record.prefill_target = outcome.answering->side->upstream_request().upstream().target.name;
  }

 private:
  Settings settings_;
  const Route* prefill_route_ = nullptr;
};

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  return std::make_shared<Disaggregation>(read_settings(table));
}

}  // namespace tokenpace::gateway::disaggregation
