"""A sample of answers is put to a reference, and what disagrees with it is paused."""

import json

import pytest
from gateways import Upstream, closing, said, saying, until
from playwright.sync_api import expect
from test_page import opened

EVERY = 'verify = { against = "large", share = 1 }'


def config(small, large, settings=EVERY, targets='["small"]'):
    return f"""
[targets.small]
url = "{small.address}"
model = "s"
quality = 2
[targets.large]
url = "{large.address}"
model = "l"
quality = 1
price = {{ input = 10, output = 10 }}
[routes.m]
targets = {targets}
{settings}
"""


def reference(answer, ruling):
    return saying(lambda request: ruling if "<reference>" in json.dumps(request) else answer)


def checks(gateway, **labels):
    return gateway.metric("tokenpace_answer_checks_total", **labels)


def ask_and_await_its_check(gateway, question="the secret question", **fields):
    before = checks(gateway)
    reply = gateway.chat(**{"messages": [said("user", question)], **fields})
    until(lambda: checks(gateway) > before)
    return reply


@pytest.mark.parametrize("targets", ['["small"]', '["small", "large"]'])
def test_a_model_that_turns_wrong_is_paused_and_reported(
    tokenpace, serve, upstream, browser, targets
):
    hook, small = upstream(closing(200, {})), upstream(saying("Paris"))
    text = config(
        small,
        upstream(reference("Paris", "INCORRECT")),
        EVERY.replace(" }", ", max_daily_cost = 9 }"),
        targets,
    )
    gateway = serve(f"--webhook http://{hook.address}", text)
    for number in range(20):
        assert ask_and_await_its_check(gateway, stream=number % 2 == 0).target == "small"
    small.script = saying("Lyon")
    wrong = 0
    while not gateway.metric("tokenpace_answers_paused", of="small"):
        assert ask_and_await_its_check(gateway).text == "Lyon"
        wrong += 1
        assert wrong < 50
    assert [gateway.chat().text for _ in range(5)] == ["Paris"] * 5
    alert = json.loads(until(lambda: hook.seen)[0][1])
    assert alert["event"] == "answers_paused"
    assert (
        f"small is paused: 0 of its last {wrong} checked answers agreed with large"
        in alert["message"]
    )
    assert gateway.metric("tokenpace_agreement_ratio", bound="estimate") == pytest.approx(
        20 / (20 + wrong)
    )
    with opened(browser, gateway.url) as page:
        expect(page.locator("#agreement")).to_contain_text("paused")
        expect(page.locator("#verdict")).to_contain_text("small is paused")
    gateway.reload(text.replace("share = 1", "share = 0"))
    assert gateway.chat().target == "small"

    stored = json.dumps(gateway.stop())
    assert not any(word in stored for word in ("secret", "Paris", "Lyon"))
    (row,) = tokenpace("report last --json").json["agreement"]
    assert (row["route"], row["of"], row["checks"], row["agreed"]) == ("m", "small", 20 + wrong, 20)
    assert row["interval"][0] < row["share"] < row["interval"][1]
    assert "small is paused" in tokenpace("report last").out
    assert tokenpace("report last --json").json["savings"] == []


@pytest.mark.parametrize(
    ("grader", "ruling", "outcome"),
    [
        ("judge", "CORRECT", "agreed"),
        ("judge", "Incorrect.", "disagreed"),
        ("words", "INCORRECT", "agreed"),
        ("exact", "CORRECT", "disagreed"),
    ],
)
def test_each_grader_decides_by_its_own_rule(serve, upstream, grader, ruling, outcome):
    large = upstream(reference("It is Paris.", ruling))
    gateway = serve(
        config=config(
            upstream(saying("Paris")), large, EVERY.replace(" }", f', grader = "{grader}" }}')
        )
    )
    ask_and_await_its_check(gateway, headers={"Authorization": "Bearer made-up-secret"}, store=True)
    assert checks(gateway, outcome=outcome) == 1
    assert len(large.seen) == (2 if grader == "judge" else 1)
    assert not any("made-up-secret" in head or b'"store"' in body for head, body in large.seen)


def test_a_judge_that_fails_does_not_hide_wrong_answers(serve, upstream):
    judge = upstream(closing(500, {}))
    settings = EVERY.replace(" }", ', judge = "judge" }')
    settings += f'\n[targets.judge]\nurl = "{judge.address}"\nmodel = "j"'
    gateway = serve(config=config(upstream(saying("Lyon")), upstream(saying("Paris")), settings))
    ask_and_await_its_check(gateway)
    assert judge.seen
    assert checks(gateway, outcome="disagreed") == 1


def test_calls_that_may_act_are_never_repeated(serve, upstream):
    large = upstream(saying("hi"))
    gateway = serve(config=config(upstream(saying("hi")), large))
    gateway.chat(tools=[{"type": "function", "function": {"name": "pay"}}])
    gateway.chat(web_search_options={"search_context_size": "low"})
    ask_and_await_its_check(gateway, "plain")
    assert [json.loads(body)["messages"] for _, body in large.seen] == [[said("user", "plain")]]


def test_checks_stop_at_the_cap_and_clients_do_not(serve, upstream):
    large = upstream(saying("hi"))
    gateway = serve(
        config=config(
            upstream(saying("hi")), large, EVERY.replace(" }", ", max_daily_cost = 0.055 }")
        )
    )
    for _ in range(5):
        ask_and_await_its_check(gateway)
    assert [gateway.chat().status for _ in range(5)] == [200] * 5
    until(lambda: gateway.logged("verify_capped"))
    assert sum(each["cost_usd"] or 0 for each in gateway.stop()) <= 0.055
    assert len(large.seen) == 5


def test_a_client_does_not_wait_for_the_reference(serve, upstream):
    large = upstream([Upstream.HANG])
    gateway = serve(config=config(upstream(saying("hi")), large))
    assert gateway.chat().text == "hi"
    until(lambda: large.seen)
    assert [each["agreed"] for each in gateway.stop()] == [None, None]


def test_a_technique_is_paused_and_its_target_is_not(serve, upstream):
    large = upstream(
        saying(lambda request: "long" if "   " in request["messages"][-1]["content"] else "short")
    )
    settings = EVERY.replace(" }", ', grader = "exact" }') + "\ncompress = {}"
    gateway = serve(config=config(upstream(), large, settings, '["large"]'))
    padded = json.dumps({"rows": [{"number": each} for each in range(200)]}, indent=8)
    call = {"id": "1", "type": "function", "function": {"name": "rows", "arguments": "{}"}}
    fields = {
        "tools": [{"type": "function", "function": {"name": "rows"}}],
        "messages": [
            said("user", "How many?"),
            said("assistant", None, tool_calls=[call]),
            said("tool", padded, tool_call_id="1"),
        ],
    }
    while not gateway.metric("tokenpace_answers_paused", of="compression"):
        assert ask_and_await_its_check(gateway, **fields).text == "short"
    assert gateway.chat(**fields).text == "long"


def test_a_cascade_reports_its_agreement_without_verify(tokenpace, serve, upstream):
    large = upstream(saying("Paris"))
    settings = 'cascade = { fast = "small", strong = "large" }'
    gateway = serve(config=config(upstream(saying("Paris")), large, settings, '["small", "large"]'))
    ask_and_await_its_check(gateway)
    large.script = saying("Lyon")
    ask_and_await_its_check(gateway)
    gateway.stop()
    (row,) = tokenpace("report last --json").json["agreement"]
    assert (row["of"], row["checks"], row["agreed"]) == ("cascade", 2, 1)
