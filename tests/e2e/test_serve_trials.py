"""A share of a route's conversations goes to another route, until that is shown worse."""

import json
import time
import tomllib

import pytest
from gateways import closing, said, saying, until
from playwright.sync_api import expect
from test_page import opened
from test_serve_views import ALICE, ENV

TRIAL = 'trial = { route = "next", share = 0.5 }'


def config(old, new, trial=TRIAL, more=""):
    return f"""
[targets.old]
url = "{old.address}"
model = "m"
price = {{ input = 2, output = 2 }}
[targets.new]
url = "{new.address}"
model = "m"
price = {{ input = 1, output = 1 }}
[routes.m]
targets = ["old"]
{trial}
[routes.next]
targets = ["new"]
timeout = "1m"
{more}
"""


def after(seconds):
    def script(head, body):
        time.sleep(seconds)
        return saying("hi")(head, body)

    return script


def test_conversations_stay_whole_and_alike_on_every_replica(serve, upstream):
    text = config(upstream(), upstream(), 'trial = { route = "next", share = 0.25 }')
    one, other = serve(config=text), serve(config=text)
    targets = []
    for number in range(120):
        first = [said("system", f"It is {number}:00."), said("user", f"question {number}")]
        later = [said("system", "Later."), first[1], said("assistant", "hi"), said("user", "and?")]
        reply = one.chat(messages=first)
        assert reply.target == other.chat(messages=later).target
        assert (
            reply.headers["x-tokenpace-trial"]
            == {"old": "baseline", "new": "candidate"}[reply.target]
        )
        targets.append(reply.target)
    assert 15 < targets.count("new") < 45
    assert {one.chat(user=f"user {number}").target for number in range(40)} == {"old", "new"}


def test_a_worse_route_stops_alerts_once_and_stays_stopped(tokenpace, serve, upstream, browser):
    hook, old, new = upstream(closing(200, {})), upstream(), upstream(closing(400, {}))
    gateway = serve(f"--webhook http://{hook.address}", config(old, new))
    for number in range(300):
        gateway.ask(f"question {number}")
    tried = len(new.seen)
    assert 20 <= tried < 100
    (alert,) = [
        json.loads(body) for _, body in until(lambda: hook.seen) if b"trial_stopped" in body
    ]
    assert "The route next is worse than m: failures +100.0 points" in alert["message"]
    assert gateway.metric("tokenpace_trial_stopped", route="m") == 1
    with opened(browser, gateway.url) as page:
        expect(page.locator("#trial-0")).to_contain_text("Its trial stopped after")
    gateway.stop()

    (trial,) = tokenpace("compare last --json", status=1).json["trials"]
    assert (trial["verdict"], trial["stopped"]) == ("worse", True)
    assert trial["candidate"] == {"route": "next", "requests": tried}
    again = serve(config=config(old, new))
    assert {again.ask(f"question {number}").target for number in range(30)} == {"old"}
    assert tokenpace("compare all --json", status=1).json["trials"] == [trial]
    again.reload(config(old, new, TRIAL.replace("0.5", "0.6")))
    assert {again.ask(f"question {number}").target for number in range(30)} == {"old", "new"}


def test_a_route_that_wins_prints_the_configuration_to_adopt(tokenpace, serve, upstream, browser):
    gateway = serve(config=config(upstream(after(0.03)), upstream(after(0))))
    sent = iter(range(4000))

    def has_won():
        links = [
            gateway.begin(messages=[said("user", f"q{next(sent)}")], stream=False) for _ in range(4)
        ]
        for link in links:
            link.getresponse().read()
            link.close()
        return gateway.send(path="/data.json").json["live"]["trials"][0]["verdict"] == "better"

    until(has_won)
    (won,) = until(lambda: gateway.logged("trial_won"))
    assert tomllib.loads(won["to_adopt"]) == {
        "routes": {"m": {"targets": ["new"], "timeout": "1m"}}
    }
    gateway.stop()
    out = tokenpace("compare last --html trial.html").out
    assert "BETTER" in out
    assert "cost per request -50%" in " ".join(out.split())
    assert won["to_adopt"] in out
    with opened(browser, (tokenpace.folder / "trial.html").as_uri()) as page:
        expect(page.locator("#trial-0")).to_contain_text('targets = ["new"]')


def test_a_clients_own_key_never_reaches_the_candidate(serve, upstream):
    old, new = upstream(), upstream()
    gateway = serve(config=config(old, new))
    for number in range(30):
        gateway.ask(f"question {number}", headers={"Authorization": "Bearer made-up-secret"})
    assert old.header("authorization") == "Bearer made-up-secret"
    assert new.seen
    assert not any("made-up-secret" in head for head, _ in new.seen)


def test_what_cannot_move_is_in_neither_arm(serve, upstream):
    new = upstream()
    key = '[keys.alice]\nkey_env = "ALICE"\nroutes = ["m"]'
    for more, headers, fields in [(key, ALICE, {}), ("", None, {"store": True})]:
        gateway = serve(config=config(upstream(), new, more=more), env=ENV)
        for number in range(20):
            reply = gateway.ask(f"question {number}", headers=headers, **fields)
            assert (reply.status, reply.headers["x-tokenpace-trial"]) == (200, None)
    assert not new.seen


@pytest.mark.parametrize(
    ("trial", "complaint"),
    [
        ('trial = { route = "nxt" }', 'no other called "nxt"'),
        ('trial = { route = "m" }', "another route"),
        ("trial = { share = 0.1 }", "needs a route"),
        ('trial = { route = "next", share = 1 }', "below 1"),
        (f'{TRIAL}\nregions = ["eu"]', "new would see its prompts, and is not in eu"),
    ],
)
def test_a_wrong_trial_is_refused(tokenpace, upstream, trial, complaint):
    text = config(upstream(), upstream(), trial).replace(
        "[targets.old]", '[targets.old]\nregion = "eu"'
    )
    (tokenpace.folder / "tokenpace.toml").write_text(text)
    assert complaint in tokenpace("serve --check", status=2).err
