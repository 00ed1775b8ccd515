#include "gateway/techniques/output_limit/output_limit.h"

#include <algorithm>
#include <cmath>

#include "config/setting.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/proxy/thinking.h"

namespace tokenpace::gateway::output_limit {
namespace {

// Some models refuse a cap above their own.
constexpr double highest_cap = 4'096;

// Half a tool call or half a JSON object is of no use.
bool must_be_whole(const JsonObject& body) {
  const auto is_structured = [](JsonSpan format) { return format && !format["type"].is("text"); };
  const auto names_a_type = [](JsonSpan type) { return type && !type.is("text/plain"); };
  return !body["tools"].items().empty() || is_structured(body["response_format"]) ||
         is_structured(body["text"]["format"]) || body["output_config"]["format"] ||
         (body["format"] && !body["format"].is("")) ||
         names_a_type(body["generationConfig"]["responseMimeType"]) ||
         names_a_type(body["generation_config"]["response_mime_type"]) ||
         std::ranges::any_of(std::array{"functions", "output_format", "structured_outputs",
                                        "guided_json", "guided_regex", "guided_choice",
                                        "guided_grammar", "json_schema", "grammar", "audio"},
                             [&](const char* name) { return static_cast<bool>(body[name]); });
}

void limit_output(UpstreamOptions& options, const RequestContext& context, const Upstream& upstream,
                  const routing::OutputRoom& room, std::int64_t floor) {
  const std::string effort = effort_of(context, &upstream.target).value_or("");
  if (effort.empty() ? room.reasons : effort != "none") {
    options.lower_effort =
        room.usually_overrun && effort != "low" && effort != "minimal" &&
        (!effort.empty() || !llm::dialect_of(upstream.target.api).effort_starts_thinking);
    return;
  }
  if (must_be_whole(context.body) ||
      (context.dialect.short_without_cap && !context.route_request.output_cap))
    return;
  const std::int64_t least = upstream.target.quirks.cap_of_16 ? 16 : context.dialect.least_cap;
  const double cap =
      std::max({std::floor(room.tokens), static_cast<double>(floor), static_cast<double>(least)});
  if (cap < context.route_request.output_cap.value_or(highest_cap))
    options.output_cap = static_cast<std::int64_t>(cap);
}

class OutputLimit final : public RouteTechnique {
 public:
  explicit OutputLimit(const config::Setting& table) {
    for (const config::Setting& setting : table.members({"floor"})) floor_ = setting.count();
  }

  [[nodiscard]] std::string name() const override { return "output_limit"; }

  void prepare(const RouteDraft& draft) override {
    const std::optional<std::string>& budget = draft.settings.budget;
    if (!budget ||
        std::ranges::count(parse_budget(*budget).clauses, Metric::total, &Clause::metric) == 0)
      throw draft.error("output_limit needs a budget with a total.",
                        R"(Add one, as in budget = "ttft=500ms,total=3s".)");
  }

  void attach(Route& route, ConfigSnapshot& /*snapshot*/, const Route* /*earlier*/) override {
    route.follows_prefixes = route.policy.limits_output = true;
    route.answer_settings += " output_limit " + std::to_string(floor_);
  }

  void on_attempt(Worker& /*worker*/, const RequestContext& context, const Upstream& upstream,
                  Attempt& attempt) const override {
    const Techniques paused = context.techniques.paused;
    if (!attempt.lease.output_room || paused.has(Technique::output_limit) ||
        paused.has(Technique::lower_effort))
      return;
    UpstreamOptions& options = attempt.options;
    limit_output(options, context, upstream, *attempt.lease.output_room, floor_);
    if (options.lower_effort) options.techniques.add(Technique::lower_effort);
    if (options.output_cap) options.techniques.add(Technique::output_limit);
  }

 private:
  std::int64_t floor_ = 64;
};

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  return std::make_shared<OutputLimit>(table);
}

}  // namespace tokenpace::gateway::output_limit
