"""The pages of a run of traces, in a real browser."""

from made_up_traces import chat, span, tool, trace, write_traces
from test_page import assert_figures_equal, drawn, opened


def answers(path, search_ms):
    def answer(n):
        found = search_ms + n % 17
        return span("answer", 0, found + 600, tool("search", 0, found), chat(found, 590 + n % 7))

    return write_traces(path, [trace(n, answer(n)) for n in range(120)])


def test_tasks_come_before_models_and_a_comparison_has_its_stages(tokenpace, browser, tmp_path):
    before, after = answers(tmp_path / "a.jsonl", 300), answers(tmp_path / "b.jsonl", 900)
    file = tmp_path / "page.html"
    summary = tokenpace(f"report {after} --budget task=1s --html {file} --json", status=1).json
    with opened(browser, file.as_uri()) as page:
        titles = page.locator("h2").all_inner_texts()
        assert titles[:3] == ["Tasks", "Where the wait goes", "Model calls"]
        assert_figures_equal(page, summary, 15)
        page.select_option("#charts-of", "request")
        assert {"curves", "history"} <= drawn(page)
        assert "Requests over time" in page.locator("h2").all_inner_texts()

    tokenpace(f"compare {before} {after} --html {file}", status=1)
    with opened(browser, file.as_uri()) as page:
        assert "slower" in page.locator("#stage-changes tr", has_text="search").inner_text()
