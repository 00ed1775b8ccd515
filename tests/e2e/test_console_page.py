"""The gateway's console, in a real browser."""

import contextlib
import re

import pytest
from gateways import route, saying
from made_up import HOSTILE
from playwright.sync_api import expect
from test_console import BUDGET, PRICE, B, import_a_day
from test_page import drawn, opened, page_of
from test_serve_views import ALICE, BOB, ENV, KEYS

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


@pytest.fixture
def visit(browser, tokenpace, upstream):
    """Its pages close before the servers that they show."""
    with contextlib.ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(opened(browser, url, **options))


def test_a_page_that_was_opened_before_any_traffic_fills_in(visit, serve, fast):
    gateway = serve(f"{fast} --budget ttft=60s,total=60s,gap=60s,ttfo.p99=60s,tpot=60s,tps=0.01")
    trace = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "x-tokenpace-spans": "<b>search</b>=80"}
    page = visit(gateway.url, **PHONE)
    expect(page.locator(".verdict .word")).to_contain_text("READY")
    for model in ("sim/fast", "sim/fast", "sim/fast", "unknown"):
        gateway.chat(model, headers=trace, max_tokens=3)
    expect(page.locator("[data-route=default]")).to_contain_text("75%of 4 requests")
    expect(page.locator("#tasks")).to_contain_text("<b>search</b>")
    assert drawn(page) >= {"timeline", "traffic", "split", "task", "curves", "slowest"}


def test_an_outage_reaches_the_headline_even_while_a_menu_is_open(visit, serve, upstream):
    server = upstream()
    gateway = serve(config=route([server], BUDGET))
    for _ in range(300):
        gateway.chat()
    page = visit(gateway.url, **PHONE)
    expect(page.locator(".verdict .word")).to_contain_text("PASS")
    page.locator("#filter-id").press_sequentially("half an i")
    expect(page.locator("#notice")).to_contain_text("Paused")
    server.script = b""
    for _ in range(5):
        gateway.chat()
    expect(page.locator(".verdict.bad h1")).to_contain_text("5 of the last 5 requests failed")
    expect(page.locator("#filter-id")).to_have_value("half an i")
    page.locator("#filter-id").blur()
    expect(page.locator("#now")).to_contain_text("out since")
    expect(page.locator("#notable")).to_contain_text("The latest that failed")


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desk", "phone"])
def test_after_a_restart_a_spike_leads_to_its_tenant_cause_and_request(
    tokenpace, visit, serve, upstream, options
):
    import_a_day(tokenpace)
    page = visit(serve(config=route([upstream()])).url, **options)
    expect(page.locator("#now h2")).to_have_text("3,600 requests")
    assert page.locator("#tag-suggestions option").get_attribute("value") == f"note={HOSTILE}"
    page.locator("#timeline-chart").scroll_into_view_if_needed()
    boxes = page.eval_on_selector_all(
        "#timeline-chart circle", "all => all.map(dot => dot.getBoundingClientRect().toJSON())"
    )
    peak = min(boxes, key=lambda box: box["y"])
    page.mouse.click(peak["x"] + peak["width"] / 2, peak["y"] + 40)
    expect(page.locator("#now h2")).to_have_text("90 requests")
    page.click(f"#now a:text-is('{B}')")
    expect(page.locator("#now h2")).to_have_text("45 requests")
    expect(page.locator("#split tr", has_text="Queue")).to_contain_text("1.00 s")

    page.select_option("#theme", "dark")
    page.reload()
    assert re.search(rf"\?since=.*&until=.*&tenant={B}$", page.url)
    expect(page.locator("#filter-tenant")).to_have_value(B)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.locator("#notable a").first.click()
    expect(page.locator("#found")).to_contain_text("queued 3.00 s")
    assert "request-0" in drawn(page)
    page.go_back()
    expect(page.locator("#found")).to_have_count(0)
    page.click("#filters a")
    expect(page.locator("#now h2")).to_have_text("3,600 requests")
    page.fill("#filter-id", "nobody's")
    page.press("#filter-id", "Enter")
    expect(page.locator("#found h2")).to_have_text("No request has that id")


def test_a_tenant_sees_only_its_own_and_is_told_when_its_key_is_refused(browser, serve, upstream):
    config = route([upstream(saying("hi"))], BUDGET, a=PRICE) + KEYS
    gateway = serve(config=config.replace('"ALICE"', '"ALICE"\nmax_daily_cost = 5'), env=ENV)
    for key in (ALICE, BOB, BOB):
        gateway.chat(headers=key, stream=False, max_tokens=5)
    assert b"as the password" in gateway.send(path="/").body
    with browser.new_page(extra_http_headers=ALICE, **PHONE) as page:
        page.goto(gateway.url)
        expect(page.locator("#now h2")).to_have_text("1 request")
        expect(page.locator("#spend")).to_contain_text("$0.10of $5.00 today")
        assert "bob" not in page.content()
        gateway.reload(config.replace('[keys.alice]\nkey_env = "ALICE"\n', ""))
        expect(page.locator(".stale")).to_contain_text("no longer takes your key")


def test_a_new_route_takes_over_no_choice(visit, serve, upstream):
    more = "".join(f'[routes.{name}]\ntargets = ["a"]\n' for name in ("a", "z"))
    gateway = serve(config=route([upstream()]) + more)
    for name in "mz":
        gateway.chat(name)
    page = visit(gateway.url)
    page.select_option("#detail", label="z")
    gateway.chat("a")
    expect(page.locator("#detail option")).to_have_count(3)
    expect(page.locator("#detail option:checked")).to_have_text("z")


def test_what_each_technique_saved(tokenpace, visit, serve, upstream):
    gateway = serve(config=route([upstream(saying("yes"))], "cache = {}", a=PRICE))
    page = visit(gateway.url, **PHONE)
    for _ in range(4):
        gateway.chat(stream=False)
    row = page.locator("#spend tr", has_text="exact cache")
    expect(row).to_contain_text("$0.30")
    assert row.locator("td, th").all_inner_texts()[:3] == ["m", "exact cache", "3"]
    assert "unknown" not in row.inner_text()
    for _ in range(3):  # these streams report no usage
        gateway.ask("Another question", stream=True)
    expect(row).to_contain_text("2 unknown")
    expect(page.locator("#spend h2")).to_have_text("At least $0.10 spent")
    gateway.tokenpace.wait_for_records(7)
    saved = visit(page_of(tokenpace, "report last")[0], **PHONE)
    expect(saved.locator("#savings tr", has_text="exact cache")).to_contain_text("$0.30")


def test_a_replicas_page_says_when_redis_is_down(serve, redis, fast, visit):
    page = visit(serve(f"{fast} --cluster {redis.url}").url, **PHONE)
    expect(page.locator("[data-cluster=up]")).to_contain_text("1 replica")
    redis.kill()
    expect(page.locator("[data-cluster=down]")).to_contain_text("Redis is down")
