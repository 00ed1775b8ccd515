"""The pages, in a real browser."""

import contextlib
import functools
import itertools
import json
import re
import subprocess
from datetime import timedelta

import pytest
from made_up import HOSTILE, MONDAY, hostile, record, turns, write
from playwright.sync_api import expect

from recipes import QUICK, recipe
from scripts.harness import simulator

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
CELLS_OUT_OF_SIGHT = """all => all
    .filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 4)
    .map(e => e.textContent)"""
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def opened(browser, url, **options):
    """Fails on an error in the console, a dialog, or a request for anything else."""
    troubles = []
    with browser.new_page(**options) as page:
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("dialog", lambda dialog: troubles.append(dialog.message))
        page.on("request", lambda asked: asked.url.startswith(url) or troubles.append(asked.url))
        page.goto(url)
        yield page
        assert not re.search(r"NaN|undefined|Infinity|\[object|\bnull\b", page.inner_text("body"))
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.eval_on_selector_all("th, td", CELLS_OUT_OF_SIGHT) == []
    assert troubles == []


def drawn(page):
    charts = page.locator(".chart").all()
    assert all(chart.locator("svg :is(path, circle, rect, line)").count() > 0 for chart in charts)
    return {chart.get_attribute("id").removesuffix("-chart") for chart in charts}


def assert_figures_equal(page, summary, fewest):
    shown = page.eval_on_selector_all(
        "[data-json]", "all => all.map(e => [e.dataset.json, e.textContent])"
    )
    assert len(shown) >= fewest
    for path, text in shown:
        value = functools.reduce(
            lambda at, key: at[int(key) if key.isdigit() else key], path.split("."), summary
        )
        if value is None:
            assert text == "–", path
            continue
        digits, unit = re.fullmatch(r"([-+]?[\d,.]+) ?(.*)", text).groups()
        if unit == "%" and path.endswith(".ratio"):
            value = 100 * (value - 1)
        scale = 1000 if unit == "s" else 1
        half_a_step = 0.5001 * 10 ** -len(digits.partition(".")[2])
        assert float(digits.replace(",", "")) == pytest.approx(value / scale, abs=half_a_step), path


def every_choice_draws(page):
    for name in page.eval_on_selector_all("select", "all => all.map(e => e.id)"):
        for value in page.eval_on_selector_all(f"#{name} option", "all => all.map(e => e.value)")[
            :4
        ]:
            page.select_option(f"#{name}", value)
            drawn(page)


def page_of(tokenpace, words, *more):
    process = tokenpace.start(f"{words} --json --html page.html", *more)
    out, err = process.communicate(timeout=300)
    assert process.returncode in (0, 1, 3, 4), err
    return (tokenpace.folder / "page.html").as_uri(), out and json.loads(out)


SHORT = "--output-tokens 5 --concurrency 4"
USUAL = {"curves", "history", "slowest"}


@pytest.mark.parametrize(
    ("words", "charts"),
    [
        (f"bench sim/fast {SHORT} --requests 80 --budget voice", USUAL),
        ("bench sim/fast --requests 1 --output-tokens 1", USUAL),
        (
            f"bench sim/fast {SHORT} --requests 8 --input-tokens 500,2k --cache cold,warm",
            {*USUAL, "lengths"},
        ),
        ("explain sim/fast --output-tokens 5 --duration 5s", {*USUAL, "split", "lengths"}),
        (f"pick sim/fast sim/mid {SHORT} --requests 12 --price 1,2", {*USUAL, "frontier"}),
        (f"compare sim/fast sim/mid {SHORT} --requests 30", {*USUAL, "changes"}),
    ],
)
def test_each_page_draws_its_charts_with_the_figures_of_the_json(tokenpace, browser, words, charts):
    url, summary = page_of(tokenpace, words)
    if words.startswith("compare"):
        summary["results"] = tokenpace("report last --json").json["results"]
    for options in ({}, {**PHONE, "color_scheme": "dark"}):
        with opened(browser, url, **options) as page:
            assert drawn(page) >= charts
            assert page.locator("main > section").first.get_attribute("id") == "verdict"
            assert page.inner_text("#reproduce code").startswith(
                f"tokenpace {' '.join(words.split()[:2])}"
            )
            assert_figures_equal(page, summary, 10)
            if not options:
                every_choice_draws(page)
                assert_figures_equal(page, summary, 10)


def test_the_verdict_the_budget_and_the_capacity_are_drawn(tokenpace, browser):
    points = [(1, 100.0), (2, 100.0), (4, 900.0)]
    records = [
        record(
            i,
            ms,
            result=place,
            conditions={"concurrency": load, "budget": "ttft=300ms", "capacity_role": "search"},
        )
        for place, (load, ms) in enumerate(points)
        for i in range(100)
    ]
    url, summary = page_of(tokenpace, "report", write(tokenpace.folder / "r.jsonl", records))
    assert summary["capacity"]["passed"] == 2
    with opened(browser, url) as page:
        assert page.inner_text("h1").startswith("t meets the budget ttft=300ms at concurrency 2")
        assert "budget 300 ms" in page.text_content("#curves-chart")
        assert all(
            "capacity 2" in page.text_content(f"#{name}-chart") for name in ("latency", "goodput")
        )


def sweep(tokenpace, points):
    """Each point is its conditions, and the fields of its 100 records."""
    records = [
        record(i, result=place, conditions=conditions, **(more(i) if callable(more) else more))
        for place, (conditions, more) in enumerate(points)
        for i in range(100)
    ]
    return page_of(tokenpace, "report", write(tokenpace.folder / "r.jsonl", records))[0]


def test_a_miss_on_token_rate_is_told_in_the_headline_its_row_and_the_charts(tokenpace, browser):
    points = [({"concurrency": n, "budget": "voice"}, {"tps": 160 / n}) for n in (1, 4)]
    why = "token rate is 40.0 /s at p95, where the budget asks for at least 100 tokens per second."
    with opened(browser, sweep(tokenpace, points), **PHONE) as page:
        assert f"for concurrency 4, the {why}" in page.inner_text("h1")
        assert "first output at most 300 ms" in page.inner_text("#verdict .facts")
        row = page.locator("#overview tr", has_text="concurrency 4")
        assert ("fail" in row.inner_text(), why in row.inner_text()) == (True, True)
        for menu in ("#curve-metric", "#load-metric", "#history-metric"):
            assert page.input_value(menu) == "tps"


def test_each_result_has_the_line_of_its_own_budget(tokenpace, browser):
    budgets = {"alpha": "ttft=200ms", "beta": "ttft=800ms"}
    points = [({"budget": budget}, {"target": name}) for name, budget in budgets.items()]
    with opened(browser, sweep(tokenpace, [*points, ({}, {"target": "gamma"})])) as page:
        lines = page.eval_on_selector_all(
            "#overview tbody tr",
            "rows => rows.map(r => [...r.querySelectorAll('.limit')].map(e => e.style.left))",
        )
        assert lines == [["25%"], ["100%"], []]
        assert "budget 800 ms: beta" in page.text_content("#curves-chart")
        page.uncheck("#show-1")
        for chart in ("#curves-chart", "#history-chart"):
            assert re.findall(r"budget \d+ ms: [a-z]{5}", page.text_content(chart)) == [
                "budget 200 ms: alpha"
            ]
            assert "800 ms" not in page.text_content(chart)


def test_every_chart_has_the_same_selection_and_colours(tokenpace, browser):
    def fields(name):
        return lambda i: {"target": name, "input_tokens": 500 * (1 + i % 4)}

    points = [({"concurrency": n}, fields(name)) for name in ("alpha", "beta") for n in (1, 4)]
    charts = ["curves", "lengths", "latency", "goodput", "history", "slowest"]
    with opened(browser, sweep(tokenpace, points)) as page:

        def colours(selector):
            return set(re.findall(r"--series-\d", page.inner_html(selector)))

        alpha, beta = (colours(f"#overview tbody tr:nth-child({row})") for row in (1, 3))
        assert len(alpha | beta) == 2
        assert [colours(f"#{chart}-chart") for chart in charts] == [alpha | beta] * 6
        page.uncheck("#show-0")
        page.uncheck("#show-1")
        assert [colours(f"#{chart}-chart") for chart in charts] == [beta] * 6
        page.uncheck("#show-2")
        page.uncheck("#show-3")


def test_timeouts_lead_the_slowest_to_begin_beside_the_slowest_replies(tokenpace, browser):
    silent = {"status": "timeout", "duration_ms": 30_000, "error": "no token"}
    silent |= dict.fromkeys(["ttft_ms", "ttfo_ms", "total_ms"])
    url = sweep(tokenpace, [({}, lambda i: silent if i < 20 else {"ttft": 100.0 + i})])
    with opened(browser, url, **PHONE) as page:
        for order, reply in (("begin", "began after 199 ms"), ("end", "took 699 ms")):
            page.select_option("#slowest-by", order)
            rows = page.locator("#slowest-chart text", has_text="#").all_text_contents()
            timeouts = [f"#{i} no token, timed out after 30.0 s" for i in range(3)]
            assert rows[:4] == [*timeouts, f"#99 {reply}"]


def test_a_quotas_429s_and_a_busy_servers_are_two_causes(tokenpace, browser):
    refused = {"status": "rate_limited", "http_status": 429, "error": "HTTP 429"}
    kinds = [{}, refused, refused, {**refused, "quota": "rate"}]
    with opened(browser, sweep(tokenpace, [({}, lambda i: kinds[i % 4])])) as page:
        assert page.locator("#failures .cause > *").all_inner_texts() == [
            *("The server was too busy (429)", "50 · 50%"),
            *("Over your quota (429)", "25 · 25%"),
        ]


def test_a_comparison_names_each_pairs_load_and_shows_failures_in_words(tokenpace, browser):
    def run(name, failing):
        down = {"status": "http_error", "http_status": 500, "error": "HTTP 500"}
        records = [
            record(
                i,
                100.0 + i * 7 % 10,
                run=name,
                result=load,
                conditions={"concurrency": load},
                tpot_ms=5,
                **(down if load == failing and i % 2 else {}),
            )
            for load in (1, 8)
            for i in range(60)
        ]
        return write(tokenpace.folder / f"{name}.jsonl", records)

    url, _ = page_of(tokenpace, "compare", run("0000000001", None), run("0000000002", 8))
    with opened(browser, url, **PHONE) as page:
        assert page.inner_text("#pair option:checked") == "concurrency 8: regression"
        assert "30 of 60" in page.locator("#pairs tr", has_text="concurrency 8").inner_text()
        failed = page.locator("#changes tr", has_text="Failed").locator("td").all_inner_texts()
        assert failed[:3] == ["✗ higher", "0 of 60", "30 of 60"]
        assert "too few requests" in page.inner_text("#changes")
        assert not re.search(r"\? to|to \?|\w\.p\d\d", page.inner_text("body"))
        assert page.locator("#curves .legend li").all_inner_texts()[:2] == [
            "●Before: concurrency 8",
            "■After: concurrency 8",
        ]


def test_the_slowest_request_shows_its_stall(tokenpace, browser):
    stall = ["--stall-share", "100%", "--stall", "1s", "--stall-after", "4", "--tpot", "50ms"]
    with simulator(*stall) as server:
        url, _ = page_of(tokenpace, f"bench {server} --requests 1 --output-tokens 8")
    marks = [mark.split(":") for mark in tokenpace.records()[0]["timeline"].split()]
    after = max(itertools.pairwise(marks), key=lambda pair: float(pair[1][0]) - float(pair[0][0]))[
        0
    ]
    assert (after[1], marks[-1][1]) == ("4", "8")
    with opened(browser, url) as page:
        assert page.locator("#slowest-chart [aria-label=tick] line").count() == len(marks)


@pytest.mark.parametrize("command", ["bench", "explain", "pick", "compare {}/v1"])
def test_where_all_failed_the_page_says_why(tokenpace, browser, command):
    with simulator("--fault", "http-error") as server:
        url, _ = page_of(tokenpace, f"{command.format(server)} {server} --requests 3")
    with opened(browser, url) as page:
        assert re.match("No request succeeded|No candidate fits", page.inner_text("h1"))
        assert "HTTP 500" in page.inner_text("#failures")


def test_an_empty_report_is_a_page_too(tokenpace, browser):
    url, summary = page_of(
        tokenpace, "report --where cache=hit", write(tokenpace.folder / "r.jsonl", [record(0)])
    )
    with opened(browser, url) as page:
        assert (page.inner_text("h1"), drawn(page), summary["results"]) == (
            "No request matches.",
            set(),
            [],
        )


def test_names_tags_and_errors_stay_text(tokenpace, browser):
    url, _ = page_of(tokenpace, "report --by status,model", hostile(tokenpace.folder / "h.jsonl"))
    with opened(browser, url, **PHONE) as page:
        page.focus("#slowest-chart")
        page.keyboard.press("End")
        for part in ("#verdict", "#overview", "#failures", "#slowest .tip"):
            assert HOSTILE in page.inner_text(part)
        assert page.locator("img, a").count() == 0


def test_many_slices_by_keyboard_touch_and_theme(tokenpace, browser):
    records = [record(i, 100.0 + i % 24, MONDAY + timedelta(hours=i)) for i in range(24 * 8)]
    url, summary = page_of(
        tokenpace, "report --by hour", write(tokenpace.folder / "r.jsonl", records)
    )
    with opened(browser, url, **PHONE) as page:
        assert_figures_equal(page, summary, 24 * 5)
        page.focus("#show-0")
        page.keyboard.press("Tab")
        page.keyboard.press("Space")
        expect(page.locator("#show-1")).to_be_focused()
        assert "01:00" in page.inner_text("#curves .legend")

        page.focus("#curve-metric")
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        assert page.inner_text("#curves .tip").startswith("00:00\np5: 100 ms")
        page.keyboard.press("Escape")
        expect(page.locator("#curves .tip")).to_be_hidden()
        page.tap("#week-chart", position={"x": 60, "y": 12})
        assert page.inner_text("#week .tip").startswith("Mon 00:00\nMedian 100 ms")

        background = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(background)
        page.emulate_media(color_scheme="dark")
        page.wait_for_function(f"() => {background} !== '{light}'")
        page.select_option("#theme", "light")
        assert page.evaluate(background) == light


def test_the_live_page_follows_the_watch_and_says_when_that_has_gone(tokenpace, browser):
    with contextlib.ExitStack() as running:
        server = running.enter_context(simulator("--base-delay", "5ms"))
        watch = tokenpace.start(
            f"watch {server} --every 100ms --output-tokens 2 --listen :0", stderr=subprocess.DEVNULL
        )
        url = watch.stdout.readline().strip()
        with opened(browser, url) as page:
            expect(page.locator("#week-chart svg")).to_be_visible()
            assert drawn(page) == {*USUAL, "week"}
            running.close()
            expect(page.locator("#verdict")).to_contain_text("is failing")
            expect(page.locator("#now .alerts")).to_contain_text("is failing")
    with browser.new_page() as page:
        page.goto(url)
        watch.terminate()
        expect(page.locator(".stale")).to_contain_text("not answering")


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desk", "phone"])
def test_a_search_shows_its_effects_winner_and_failures(tokenpace, browser, options):
    vary = "mood = ['well', 'crash']\nspeed = { slow = ['--base-delay', '200ms'], quick = [] }"
    recipe(tokenpace, vary)
    url, summary = page_of(tokenpace, f"tune r.toml {QUICK}")
    with opened(browser, url, **options) as page:
        assert drawn(page) >= {"effects", "confirmed", "curves"}
        assert_figures_equal(page, summary, 20)
        assert page.inner_text("#winner code") == summary["command"]
        page.click("#variants summary")
        expect(page.locator("#variants")).to_contain_text("bad weights")
        every_choice_draws(page)


def test_a_search_in_which_nothing_started_has_a_page(tokenpace, browser):
    recipe(tokenpace, "mood = ['crash', 'killed']")
    with opened(browser, page_of(tokenpace, "tune r.toml")[0]) as page:
        expect(page.locator("#variants")).to_contain_text("out of memory")


@pytest.mark.parametrize("command", ["report", "explain --run"])
def test_turns_are_drawn_by_stage_with_their_critical_path(tokenpace, browser, command):
    write(tokenpace.folder / "turns.jsonl", turns(search=HOSTILE))
    url, summary = page_of(tokenpace, f"{command} turns.jsonl")
    with opened(browser, url, **PHONE) as page:
        assert drawn(page) >= {"stages", "typical-turn", "slowest-turn", "stage-load"}
        assert_figures_equal(page, summary, 10)
        # Of six stages, the profile and the second sentence were not waited for.
        assert page.locator("#slowest-turn-chart [aria-label='critical path']").count() == 4
        assert HOSTILE in page.inner_text("#table-Stages")
        assert "First sound" in page.inner_text("body")
        assert "First token" not in page.inner_text("body")
        every_choice_draws(page)
