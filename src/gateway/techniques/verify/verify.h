#pragma once

// Puts a sample of a route's answers to a reference model, and steers around what disagrees with
// it.

#include <functional>
#include <memory>

#include "gateway/proxy/route_technique.h"
#include "gateway/techniques/verify/daily_cap.h"

namespace tokenpace::gateway::verify {

enum class Grader : std::uint8_t { judge, words, exact };
constexpr std::array<std::string_view, 3> names_of(Grader /*tag*/) {
  return {"judge", "words", "exact"};
}

struct Verification final : RouteTechnique {
  [[nodiscard]] std::string name() const override;
  void prepare(const RouteDraft& draft) override;
  void attach(Route& route, ConfigSnapshot& snapshot, const Route* earlier) override;
  void on_request(Worker& worker, RequestContext& context, ParsedPrompt& prompt) const override;
  void on_end(const RequestOutcome& outcome, Record& record) const override;

  std::string reference_name, judge_name;
  double share = 0.02, floor = 0.8, max_daily_usd = 1;
  Grader grader = Grader::judge;

  const Route *reference = nullptr, *judge = nullptr;
  const Route* stand_in = nullptr;  // the reference again, for clients whose targets are all paused
  std::shared_ptr<DailyCap> cap;    // a reload keeps it
};

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

// Tells a call what is paused on its route. That may send it to the reference.
void heed_pauses(RequestContext& context);

}  // namespace tokenpace::gateway::verify
