#include "results/render/page.h"

#include "base/json_span.h"
#include "results/render/json_report.h"
#include "support/expect.h"
#include "support/summaries.h"

namespace tokenpace::results {
namespace {

std::string text_between(const std::string& html, std::string_view open, std::string_view close) {
  const std::size_t from = html.find(open) + open.size();
  return html.substr(from, html.find(close, from) - from);
}

TEST(Page, UsersTextStaysTextInTheHeadingAndInTheData) {
  const std::string name = R"(</script><b a="1">&<!--)";
  const RunSummary run = made_up_run({{name}});
  const std::string html = render_page(page_of(run, "bench"), run);
  EXPECT_THAT(text_between(html, "<h1>", "</h1>"),
              testing::StartsWith("&#60;/script&#62;&#60;b a=&#34;1&#34;&#62;&#38;&#60;!-- meets"));
  const std::string data = text_between(html, R"(type="application/json">)", "</script>");
  EXPECT_THAT(data, Not(HasSubstr("<")));
  EXPECT_EQ(scan_object(data)["views"].items().at(0)["label"].text(), name);
}

TEST(Page, HoldsExactlyTheJsonThatTheCommandPrints) {
  const RunSummary run = made_up_run({{"a"}, {"b", 900}});
  const std::string text = render_page_data(page_of(run, "bench"), run);
  const JsonObject data = scan_object(text);
  EXPECT_EQ(data["summary"].raw(), trim(render_json(run)));
  EXPECT_EQ(data["headline"]["word"].text(), "FAIL");
  EXPECT_EQ(data["headline"]["tone"].text(), "bad");
  EXPECT_EQ(data["views"].items().at(0)["reason"].raw(), R"("")");
  EXPECT_EQ(data["views"].items().at(1)["reason"].text(),
            "The first token is 900 ms at p95, where the budget asks for at most 500 ms.");
}

TEST(Page, OnlyALivePageMayMakeARequest) {
  const RunSummary run = made_up_run({{}});
  Page page = page_of(run, "watch");
  const auto policy = [&] {
    return text_between(render_page(page, run), R"(Content-Security-Policy" content=")", "\"");
  };
  const std::string offline =
      "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
      "base-uri 'none'; form-action 'none'";
  EXPECT_EQ(policy(), offline);
  page.live = "{}";
  EXPECT_EQ(policy(), offline + "; connect-src 'self'");
}

}  // namespace
}  // namespace tokenpace::results
