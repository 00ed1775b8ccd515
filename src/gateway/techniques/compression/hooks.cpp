// Compression on a route: its settings and hooks.

#include "gateway/techniques/compression/compression.h"

#include <fmt/format.h>

#include "config/setting.h"
#include "gateway/proxy/route_technique.h"

namespace tokenpace::gateway::compression {
namespace {

Settings read_settings(const config::Setting& table) {
  Settings read;
  for (const config::Setting& setting : table.members({"level", "keep", "min_tokens"})) {
    if (setting.name == "level") read.level = setting.count_between(1, 2);
    if (setting.name == "keep") read.keep = setting.share("0.3");
    if (setting.name == "min_tokens") read.min_tokens = setting.count();
  }
  table.refuse_unless(read.level == 2, {"keep", "min_tokens"}, "level = 2");
  return read;
}

struct Removed {
  std::int64_t tokens = 0;
};

class Compression final : public RouteTechnique {
 public:
  explicit Compression(const Settings& settings) : settings_(settings) {}

  [[nodiscard]] std::string name() const override { return "compress"; }

  void attach(Route& route, ConfigSnapshot& /*snapshot*/, const Route* /*earlier*/) override {
    route.follows_prefixes = true;
    route.answer_settings +=
        fmt::format(" compress {} {} {}", settings_.level, settings_.min_tokens, settings_.keep);
  }

  void on_request(Worker& /*worker*/, RequestContext& context,
                  ParsedPrompt& /*prompt*/) const override {
    auto shorter = context.is_awaited() && !context.techniques.paused.has(Technique::compression)
                       ? compress(context.body, settings_, context.api)
                       : std::nullopt;
    if (!shorter) return;
    context.techniques.applied.add(Technique::compression);
    context.state.get<Removed>().tokens = shorter->newly_removed_bytes / bytes_per_token;
    context.replace_body(std::move(shorter->body));
  }

  void on_end(const RequestOutcome& outcome, Record& record) const override {
    const Removed* removed = outcome.context.state.find<Removed>();
    const Attempt* attempt = outcome.served(record);
    if (removed == nullptr || attempt == nullptr) return;
    Effect effect{Technique::compression};
    if (const auto& ms = attempt->lease.ms_per_token)
      effect.saved_ms = static_cast<double>(removed->tokens) * ms->first;
    if (const auto& price = attempt->upstream_request->upstream().target.price)
      effect.saved_usd = plain_cost(*price, {.input = removed->tokens});
    outcome.context.techniques.effects.push_back(effect);
  }

 private:
  Settings settings_;
};

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  return std::make_shared<Compression>(read_settings(table));
}

}  // namespace tokenpace::gateway::compression
