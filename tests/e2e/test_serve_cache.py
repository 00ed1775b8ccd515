"""The exact and the semantic cache."""

import json
import threading

import anthropic
import openai
import pytest
from gateways import DONE, HI, Upstream, closing, read, route, said, saying, until
from servers import STREAM_HEAD, event

from scripts.harness import simulator

EXACT = "cache = {}"
PRICE = "price = { input = 1, output = 4 }"
LOST, MISLAID = "How do I replace my lost card?", "My card is lost, so can I get it replaced?"


def test_a_repeat_is_answered_from_the_cache_and_shows_everywhere(tokenpace, serve, upstream):
    model = upstream(saying("Paris."))
    gateway = serve(config=route([model], EXACT, a=PRICE))
    first, second = gateway.chat(stream=False), gateway.chat(stream=False)
    assert (first.cache, second.cache, len(model.seen)) == ("miss", "hit", 1)
    assert (second.body, second.applied) == (first.body, {"exact_cache"})
    assert int(second.headers["Age"]) >= 0
    until(lambda: gateway.metric("tokenpace_applied_total", technique="exact_cache") == 1)
    assert gateway.metric("tokenpace_saved_usd") == pytest.approx(0.00104)
    assert gateway.metric("tokenpace_cache_answers") == 1
    miss, hit = gateway.stop()
    assert (miss["response_cache"], miss["target"], miss["applied"]) == ("miss", "a", None)
    assert (hit["response_cache"], hit["target"], hit["applied"]) == (
        "hit",
        "(cache)",
        "exact_cache",
    )
    assert (hit["cost_usd"], hit["saved_usd"]) == (0, pytest.approx(miss["cost_usd"]))
    assert "nothing applied" in tokenpace("report last --by applied").out


@pytest.mark.parametrize(
    "other",
    [{"temperature": 0.5}, {"max_tokens": 9}, {"seed": 1}, {"never_heard_of": 1}, {"tools": []}],
)
def test_any_other_field_is_another_request(serve, upstream, other):
    gateway = serve(config=route([upstream()], EXACT))
    assert [gateway.chat(**fields).cache for fields in ({}, other, {"user": "u"})] == [
        "miss",
        "miss",
        "hit",
    ]


@pytest.mark.parametrize("keys", ["", '[keys.a]\nkey_env = "A"\n[keys.b]\nkey_env = "B"\n'])
def test_tenants_and_credentials_share_nothing(serve, upstream, keys):
    secrets = {"A": "a" * 32, "B": "b" * 32}
    gateway = serve(config=route([upstream()], EXACT) + keys, env=secrets)
    replies = [gateway.chat(headers={"Authorization": f"Bearer {secrets[key]}"}) for key in "ABAB"]
    assert [reply.cache for reply in replies] == ["miss", "miss", "hit", "hit"]


@pytest.mark.parametrize(
    "script",
    [
        closing(400, {"error": {"message": "no"}}),
        STREAM_HEAD + event(content="half"),
        STREAM_HEAD + event(content="a") + b'data: {"error":{"message":"x"}}\n\n' + DONE,
        STREAM_HEAD + DONE,
    ],
    ids=["refused", "truncated", "error", "empty"],
)
def test_only_a_whole_success_is_kept(serve, upstream, script):
    model = upstream(script)
    gateway = serve(config=route([model], EXACT))
    gateway.chat()
    model.script = saying("good")
    reply = gateway.chat()
    assert (reply.cache, reply.text) == ("miss", "good")


def test_cache_control_is_honoured(serve, upstream):
    model = upstream(saying(lambda _: f"answer {len(model.seen)}"))
    gateway = serve(config=route([model], EXACT))
    asked = ["", "no-store", "", "no-cache", ""]
    replies = [gateway.chat(headers={"Cache-Control": each} if each else {}) for each in asked]
    assert [reply.cache for reply in replies] == ["miss", "bypass", "hit", "bypass", "hit"]
    assert [reply.text[-1] for reply in replies] == list("12133")
    ages = ["max-age=3600", "Max-Age=0", "max-age=0.000001, private", "max-age=soon"]
    replies = [gateway.chat(headers={"Cache-Control": each}) for each in ages]
    assert [reply.text[-1] for reply in replies] == list("3456")


def test_it_stays_within_its_size_and_its_age(serve, upstream):
    config = route([upstream(saying("x" * 100_000))], "cache = { max_mb = 1 }")
    gateway = serve(config=config)
    for number in range(30):
        gateway.ask(str(number))
    assert 800_000 < gateway.metric("tokenpace_cache_bytes") <= 1_000_000
    assert (gateway.ask("29").cache, gateway.ask("0").cache) == ("hit", "miss")
    gateway.reload(config.replace("max_mb = 1", 'ttl = "50ms"'))
    gateway.chat()
    assert until(lambda: gateway.chat().cache == "miss")


def test_a_reload_keeps_the_answers_unless_the_model_changes(serve, upstream):
    config = route([upstream()], EXACT)
    gateway = serve(config=config)
    gateway.chat()
    gateway.reload(config + 'budget = "ttft=9s"')
    assert gateway.chat().cache == "hit"
    gateway.reload(config.replace('model = "m"', 'model = "other"'))
    assert gateway.chat().cache == "miss"


def test_requests_in_flight_share_one_reply_even_if_the_first_leaves(serve, upstream):
    gate = threading.Event()
    model = upstream([STREAM_HEAD + event(content="one "), gate, event(content="two") + DONE])
    gateway = serve("--threads 2", config=route([model], EXACT))
    leader = gateway.begin()
    begun = leader.getresponse()
    followers = [gateway.begin() for _ in range(6)]
    replies = [each.getresponse() for each in followers]
    begun.close()
    leader.close()
    gate.set()
    for reply in replies:
        assert reply.headers["x-tokenpace-applied"] == "coalesced"
        assert reply.read() == event(content="one ") + event(content="two") + DONE
    assert len(model.seen) == 1
    assert until(lambda: gateway.metric("tokenpace_cache_answers"))


def test_a_follower_is_told_when_the_shared_reply_breaks(serve, upstream):
    gate = threading.Event()
    model = upstream([STREAM_HEAD + event(content="one "), gate])
    gateway = serve(config=route([model], EXACT))
    replies = [gateway.begin().getresponse() for _ in range(2)]
    gate.set()
    assert all(b'"error"' in reply.read() for reply in replies)
    assert {record["status"] for record in gateway.stop()} == {"truncated", "stream_error"}


def test_an_error_is_not_shared(serve, upstream):
    gate = threading.Event()
    model = upstream([gate, closing(400, {"error": {"message": "no"}})])
    gateway = serve(config=route([model], EXACT))
    leader = gateway.begin()
    until(lambda: model.seen)
    model.script = saying("good")
    follower = gateway.begin()
    gate.set()
    assert (read(leader).status, read(follower).text) == (400, "good")


@pytest.mark.parametrize("tools", [False, True])
@pytest.mark.parametrize("stream_first", [False, True])
def test_the_sdks_read_a_hit_in_either_form(serve, monkeypatch, stream_first, tools):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    with simulator("--base-delay", "1ms", "--tpot", "0.1ms", "--model", "m") as url:
        gateway = serve(config=route([url], EXACT))
        gpt = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="k", max_retries=0)
        claude = anthropic.Anthropic(base_url=gateway.url, api_key="k", max_retries=0)
        asked = {"model": "m", "messages": HI, "max_tokens": 300}

        def from_gpt(stream):
            tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
            all_of = asked | ({"tools": [tool]} if tools else {})
            if stream:
                usage = {"include_usage": True}
                with gpt.chat.completions.stream(**all_of, stream_options=usage) as events:
                    reply = events.get_final_completion()
            else:
                reply = gpt.chat.completions.create(**all_of)
            message = reply.choices[0].message
            calls = [(call.id, call.function.arguments) for call in message.tool_calls or []]
            return message.content or "", calls, reply.usage.completion_tokens

        def from_claude(stream):
            all_of = asked | ({"tools": [{"name": "f", "input_schema": schema}]} if tools else {})
            if stream:
                with claude.messages.stream(**all_of) as events:
                    reply = events.get_final_message()
            else:
                reply = claude.messages.create(**all_of)
            blocks = [getattr(each, "text", None) or each.input for each in reply.content]
            return blocks, reply.stop_reason, reply.usage.output_tokens

        for client in (from_gpt, from_claude):
            assert client(stream_first) == client(not stream_first) == client(stream_first)
    assert [each["response_cache"] for each in gateway.stop()] == ["miss", "hit", "hit"] * 2


def embeddings(_, body):
    """Whatever speaks of a card means one thing, and all else another."""
    given = json.loads(body)["input"]
    texts = [given] if isinstance(given, str) else given
    vectors = [{"embedding": [1, 0] if "card" in text else [0, 1]} for text in texts]
    return closing(200, {"data": vectors})


def semantic(model, embedder, more="check = 0", deadline="100s"):
    table = f'mode = "semantic", embedder = "e", deadline = "{deadline}", {more}'
    address = getattr(embedder, "address", embedder)
    return route([model], f"cache = {{ {table} }}") + f'[targets.e]\nurl = "{address}"\nmodel = "e"'


def teach(gateway, question, **named):
    """A question is embedded beside its request, and may be done later."""

    def embedded():
        return gateway.metric("tokenpace_requests_total", route="m (embedding)")

    before = embedded()
    reply = gateway.ask(question, **named)
    until(lambda: embedded() > before)
    return reply


def test_other_words_find_the_answer_unless_something_parts_them(serve, upstream):
    model = upstream(saying("Order one in the app."))
    gateway = serve(config=semantic(model, upstream(embeddings)))
    teach(gateway, LOST)
    hit = gateway.ask(MISLAID)
    assert (hit.text, hit.applied, len(model.seen)) == (
        "Order one in the app.",
        {"semantic_cache"},
        1,
    )
    assert gateway.ask(MISLAID, temperature=0).cache == "miss"
    assert gateway.ask(MISLAID, headers={"Authorization": "Bearer other"}).cache == "miss"
    assert (
        gateway.chat(messages=[said("system", "Be rude."), said("user", MISLAID)]).cache == "miss"
    )
    assert gateway.ask("What is the weather like?").cache == "miss"
    assert gateway.ask("How do I replace my 2 lost cards?").cache == "miss"


@pytest.mark.parametrize(
    "fault",
    [[Upstream.HANG], closing(500, {}), closing(200, {"data": [{"embedding": "x"}]}), b""],
    ids=["slow", "failing", "senseless", "gone"],
)
def test_without_its_embedder_a_request_goes_on_as_a_miss(serve, upstream, fault):
    embedder = upstream(embeddings)
    gateway = serve(
        "--drain-timeout 1s", config=semantic(upstream(saying("Yes.")), embedder, deadline="200ms")
    )
    teach(gateway, LOST)
    embedder.script = fault
    reply = gateway.ask(MISLAID)
    assert (reply.status, reply.cache, reply.text) == (200, "miss", "Yes.")
    assert gateway.ask(LOST).cache == "hit"


def test_a_check_that_fails_pauses_semantic_hits_but_not_exact_ones(serve, upstream):
    model = upstream(saying(lambda _: f"It costs {len(model.seen)} pounds."))
    gateway = serve(config=semantic(model, upstream(embeddings), "check = 1"))
    teach(gateway, LOST)
    assert gateway.ask(MISLAID).text == "It costs 1 pounds."
    assert until(lambda: gateway.logged("semantic_cache_paused"))[0]["wrong"] == 1
    assert gateway.metric("tokenpace_semantic_paused") == 1
    assert gateway.ask(MISLAID).text == "It costs 2 pounds."
    assert gateway.ask("A replacement for the card that I lost, please").cache == "miss"
    assert gateway.ask(LOST).cache == "hit"


def test_what_a_cache_gained_shows_in_compare_and_report(tokenpace, serve, upstream):
    model = upstream(saying("Paris"))
    runs = []
    for settings in ("", "cache = {}"):
        gateway = serve(config=route([model], settings, a="price = { input = 1, output = 4 }"))
        for _ in range(30):
            gateway.ask("The capital?", stream=False)
        runs.append(gateway.stop()[0]["run"])
    process = tokenpace.start("compare --json", *runs)
    done = json.loads(process.communicate()[0])
    assert (done["before"]["requests"], done["after"]["requests"]) == (30, 30)
    assert "unmatched_results" not in [each["code"] for each in done["warnings"]]
    row = tokenpace("report last").out.partition("Saved, by estimate")[2].splitlines()[2].split()
    assert [*row[:3], row[-1]] == ["m", "exact_cache", "29", "$0.030"]
    (saving,) = tokenpace("report last --json").json["savings"]
    assert (saving["applied"], saving["requests"]) == ("exact_cache", 29)
    assert saving["saved_usd"] == pytest.approx(0.030, abs=5e-4)
