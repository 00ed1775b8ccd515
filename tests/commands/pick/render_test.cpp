#include "commands/pick/render.h"

#include "base/json_span.h"
#include "support/expect.h"
#include "support/summaries.h"

namespace tokenpace::pick {
namespace {

Pick pick_of(const std::vector<MadeUpResult>& results, const PickRule& rule = {}) {
  std::vector<Candidate> candidates;
  for (const results::ResultSummary& result : made_up_run(results).results)
    candidates.push_back(
        candidate_of(result.info.conditions, &result, {.cost_known = false}, nullptr, {}));
  return pick_among(std::move(candidates), rule);
}

TEST(PickOutput, RanksThoseThatFitAndSaysWhyTheOthersDoNot) {
  EXPECT_EQ(render_pick(pick_of({{"slow", 900}, {"mid", 200}, {"few", 100, 20}, {"fast"}}), {}),

            "  Requests  500 tokens in, 101 out, cold cache, openai-chat\n"
            "  Load      concurrency 1, warm connections, 120 s timeout\n"
            "  Must      meet the budget ttft=500ms\n"
            "  Ranked    by latency (the default where quality is not known for all)\n"
            "\n"
            "             First output             Quality         Cost of\n"
            "                   median       p95             1,000 answers\n"
            "  1   fast         100 ms    100 ms   unknown         unknown   ◆\n"
            "  2   mid          200 ms    200 ms   unknown         unknown\n"
            "  ?   few          100 ms   ~100 ms   unknown         unknown   ◆\n"
            "  ✗   slow         900 ms    900 ms   unknown         unknown\n"
            "  ◆ on the frontier: no other is as good in latency, quality and cost at once\n"
            "  ~ too few independent requests: the true figure may be worse\n"
            "\n"
            "Undecided\n"
            "  few: 20 of 20 requests had their first token within 500 ms, which neither shows nor "
            "rules out 95%. About 59 requests in all should settle it.\n"
            "\n"
            "Out\n"
            "  slow: First token at p95 is 900 ms, which misses 500 ms by 400 ms (80%).\n"
            "\n"
            "PICK  fast is the best by latency of the 2 that fit. One that is undecided could "
            "still beat it. This was measured over 100 s. It cannot rule out a stall or slowdown "
            "that comes less often.\n"
            "\n"
            "# for tokenpace.toml\n"
            "[routes.default]\n"
            "targets = [\"fast\"]\n"
            "budget = \"ttft=500ms\"\n");
}

TEST(PickOutput, WithNoWinnerItIsAFailOrUndecidedAndPrintsNoRoute) {
  EXPECT_THAT(render_pick(pick_of({{"a", 900}}), {}),
              testing::EndsWith("\nFAIL  No candidate fits.\n"));
  EXPECT_THAT(
      render_pick(pick_of({{"a", 900}, {"b", 100, 20}}), {}),
      testing::EndsWith("\nUNDECIDED  No candidate is shown to fit, and 1 candidate may yet.\n"));
}

TEST(PickOutput, AUrlGetsATargetTableInWhichItsTextIsQuoted) {
  Pick pick = pick_of({{"http://gpu:8000"}});
  pick.ranked[0].conditions.model = "a\"\n[keys.x]";
  const std::string json = render_pick_json(pick, {});
  EXPECT_EQ(scan_object(json)["routes"].text(), R"([targets.winner]
url = "http://gpu:8000"
model = "a\"\n[keys.x]"
api = "openai-chat"

[routes.default]
targets = ["winner"]
budget = "ttft=500ms"
)");
}

TEST(PickOutput, JsonHasNoWinnerWhereQualityIsRequiredAndUnknown) {
  const std::string text = render_pick_json(pick_of({{"a"}}, {.min_quality = 0.8}), {});
  const JsonObject json = scan_object(text);
  EXPECT_EQ(json["winner"].raw(), "null");
  EXPECT_EQ(json["routes"].raw(), "null");
  const JsonSpan candidate = json["undecided"].items().at(0);
  EXPECT_EQ(candidate["cost_usd"].raw(), "null");
  EXPECT_EQ(candidate["reasons"].raw(),
            R"(["Its quality is unknown: give --eval, or a quality in tokenpace.toml."])");
}

}  // namespace
}  // namespace tokenpace::pick
