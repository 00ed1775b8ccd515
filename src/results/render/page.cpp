#include "results/render/page.h"

#include <fmt/format.h>

#include "base/cells.h"
#include "base/lists.h"
#include "base/text.h"
#include "base/version.h"
#include "results/render/json_parts.h"
#include "results/render/json_report.h"
#include "results/render/page_views.h"

namespace tokenpace::results {
namespace {

std::string_view tone_of(Color color) {
  if (color == Color::green) return "good";
  if (color == Color::red) return "bad";
  return color == Color::yellow ? "unsure" : "plain";
}

}  // namespace

Page page_of(const RunSummary& summary, std::string kind) {
  Page page{.kind = std::move(kind),
            .headline = headline_of(summary),
            .facts = facts_of(summary),
            .warnings = warnings_of(summary),
            .json = render_json(summary)};
  constexpr std::size_t most_commands = 5;
  for (const Run& run : summary.selection ? summary.selection->runs : std::vector{summary.run}) {
    if (run.command && page.commands.size() < most_commands) add_once(page.commands, *run.command);
  }
  return page;
}

std::string render_page_data(const Page& page, const RunSummary& summary) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().text("kind", page.kind).text("version", version());
  json.key("headline")
      .begin_object()
      .text("word", page.headline.word)
      .text("tone", tone_of(page.headline.color));
  json.texts("sentences", page.headline.sentences).end_object();
  write_facts(json, page.facts);
  json.key("warnings").raw(to_json(page.warnings)).texts("commands", page.commands);
  json.key("summary").raw(trim(page.json)).key("live").raw(page.live);
  if (page.kind == "compare") write_results(json, summary.results);
  write_views(json, summary, page.labels);
  json.end_object();
  return out;
}

std::string render_page(const Page& page, const RunSummary& summary) {
  // In JSON a "<" can only be in a string, where this escape keeps it from ending the script.
  const std::string data = replaced(render_page_data(page, summary), "<", "\\u003c");
  const std::string word = html_text(page.headline.word);
  return fmt::format(
      R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{} · tokenpace {}</title>
<style>{}</style>
</head>
<body>
<main id="page"><section class="verdict {}"><p class="word">{}</p><h1>{}</h1></section>
<noscript><p>The charts need JavaScript: save this file, and open it in a browser.</p></noscript></main>
<script id="data" type="application/json">{}</script>
<script>{}</script>
</body>
</html>
)",
      page.live == "null" ? "" : "; connect-src 'self'", word, page.kind, page_style(),
      tone_of(page.headline.color), word, html_text(join(page.headline.sentences, " ")), data,
      page_script());
}

}  // namespace tokenpace::results
