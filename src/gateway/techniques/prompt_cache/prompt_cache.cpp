#include "gateway/techniques/prompt_cache/prompt_cache.h"

#include "config/setting.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/proxy/savings.h"
#include "gateway/techniques/prompt_cache/markers.h"
#include "gateway/techniques/prompt_cache/prefix_breaks.h"

namespace tokenpace::gateway::prompt_cache {
namespace {

Effect saving_of_markers(const Attempt& attempt, const Record& record) {
  Effect effect =
      saving_on_cached(Technique::cache_markers,
                       static_cast<double>(record.cached_tokens.value_or(0)), attempt, record);
  const auto& price = attempt.upstream_request->upstream().target.price;
  if (const auto cost = price ? cost_of(*price, record) : std::nullopt) {
    const Record unmarked{.input_tokens = record.input_tokens,
                          .output_tokens = record.output_tokens,
                          .reasoning_tokens = record.reasoning_tokens,
                          .billing = record.billing};
    effect.saved_usd = cost_of(*price, unmarked).value_or(*cost) - *cost;
  }
  return effect;
}

class PromptCache final : public RouteTechnique {
 public:
  explicit PromptCache(const config::Setting& table) {
    for (const config::Setting& setting : table.members({"markers", "diagnose"}))
      (setting.name == "markers" ? marks_ : diagnoses_) = setting.flag();
  }

  [[nodiscard]] std::string name() const override { return "prompt_cache"; }

  void attach(Route& route, ConfigSnapshot& snapshot, const Route* /*earlier*/) override {
    route.follows_prefixes = true;
    for (const Upstream* upstream : route.upstreams)
      snapshot.upstreams[upstream->index]->technique_state.get<Markers>();
  }

  void on_request(Worker& /*worker*/, RequestContext& context,
                  ParsedPrompt& prompt) const override {
    if (!diagnoses_ || !context.is_live() || prompt.prefixes() == nullptr) return;
    const auto found = breaks_.find(prompt.blocks(), context.prompt_seed());
    if (!found) return;
    net::append_header(context.techniques.lines, "x-tokenpace-prefix-break", found->text());
    context.state.get<PrefixBreak>() = *found;
  }

  void on_attempt(Worker& worker, const RequestContext& context, const Upstream& upstream,
                  Attempt& attempt) const override {
    if (!marks_) return;
    attempt.options.edits.emplace_back([&upstream, seed = context.prompt_seed(), at = worker.now()](
                                           const JsonObject& body, Outbound& out) {
      Markers& markers = *upstream.technique_state.find<Markers>();
      std::optional<std::string> marked;
      if (out.api == Api::anthropic) {
        marked = markers.for_anthropic(body, seed, at);
      } else if (upstream.target.provider == "openai" && out.api != Api::openai_completions) {
        marked = markers.for_openai(body, seed, at);
      }
      if (marked) out.techniques.add(Technique::cache_markers);
      return marked;
    });
  }

  void on_end(const RequestOutcome& outcome, Record& record) const override {
    if (outcome.answering == nullptr) return;
    RequestContext& context = outcome.context;
    if (const PrefixBreak* found = context.state.find<PrefixBreak>()) {
      record.prefix_break = found->text();
      context.techniques.lost_prefix_tokens = found->lost_tokens;
    }
    // OpenAI caches without being asked, so the gain from a cache key is unknown.
    const UpstreamRequest& sent = *outcome.answering->upstream_request;
    if (record.status != Status::ok || sent.outbound().api != Api::anthropic ||
        !sent.outbound().techniques.has(Technique::cache_markers))
      return;
    sent.upstream().technique_state.find<Markers>()->settle(
        context.prompt_seed(), record.cached_tokens.value_or(0),
        record.cache_write_tokens.value_or(0), outcome.answering->ended_at);
    context.techniques.credits_cached_tokens = true;
    if (outcome.served(record) != nullptr && record.input_tokens)
      context.techniques.effects.push_back(saving_of_markers(*outcome.answering, record));
  }

 private:
  bool marks_ = true, diagnoses_ = true;
  mutable PrefixBreaks breaks_;
};

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  return std::make_shared<PromptCache>(table);
}

}  // namespace tokenpace::gateway::prompt_cache
