"""What the gateway does to a request on its way: prefixes, warmth, tiers, compression, limits."""

import json
import tomllib

import pytest
from gateways import route, said, saying, until

from scripts.harness import simulator

QUICK = ["--base-delay", "1ms", "--tpot", "0.1ms", "--prefill", "0", "--model", "m"]
RULES = " ".join(f"Rule {number} is to be kind to every customer." for number in range(200))
SYSTEM = said("system", RULES)


def with_rules(question, rules=RULES):
    return [said("system", rules), said("user", question)]


def test_conversations_keep_their_replicas_and_spread_over_them(serve):
    with simulator(*QUICK) as one, simulator(*QUICK) as two:
        gateway = serve(config=route([one, two]).replace("quality = 8", "quality = 9"))
        homes = []
        for number in range(12):
            messages, visited = [said("user", f"{number} {RULES}")], []
            for _ in range(3):
                reply = gateway.chat(messages=messages, max_tokens=5)
                messages += [said("assistant", reply.text), said("user", "And then?")]
                visited.append(reply.target)
            homes.append(visited)
    # A replica that this machine holds up may lose a turn.
    assert sum(len(set(each)) == 1 for each in homes) >= 10
    assert {each[0] for each in homes} == {"a", "b"}
    assert sum(record["applied"] == "affinity" for record in gateway.stop()) >= 20


@pytest.mark.parametrize("api", ["", "translated"])
def test_a_prefix_that_repeats_is_marked_for_anthropic(serve, api):
    target = 'api = "anthropic"\nprice = { input = 1, output = 4, cached = 0.1 }'
    with simulator(*QUICK) as url:
        gateway = serve(config=route([url], "prompt_cache = {}", a=target))
        for number in range(4):
            body = {"model": "m", "max_tokens": 5, "messages": with_rules(f"Question {number}")}
            if not api:
                body["system"] = body["messages"].pop(0)["content"]
            reply = gateway.send(body, "/v1/chat/completions" if api else "/v1/messages")
            assert ("cache_markers" in reply.applied) == (number > 0)
    records = gateway.stop()
    assert [(each["cached_tokens"] or 0) > 1500 for each in records] == [False, False, True, True]
    assert records[-1]["saved_usd"] == pytest.approx(records[-1]["cached_tokens"] * 0.9e-6)


def test_the_callers_own_markers_are_left_alone(serve, upstream):
    model = upstream()
    gateway = serve(config=route([model], "prompt_cache = {}", a='api = "anthropic"'))
    block = {"type": "text", "text": "hi", "cache_control": {"type": "ephemeral"}}
    body = {"model": "m", "max_tokens": 5, "system": RULES, "messages": [said("user", [block])]}
    for _ in range(3):
        gateway.send(body, "/v1/messages")
    assert model.body == body


def test_openai_gets_one_key_for_a_prefix(serve, upstream):
    model = upstream()
    gateway = serve(
        config=route([model], "prompt_cache = {}", a='provider = "openai"'),
        env={"OPENAI_API_KEY": "k"},
    )
    for question in "abc":
        gateway.chat(messages=with_rules(question))
    first, second, third = (json.loads(body).get("prompt_cache_key") for _, body in model.seen)
    assert first is None
    assert second == third is not None


def test_a_timestamp_that_breaks_the_prefix_is_named_without_its_text(serve, upstream):
    gateway = serve(config=route([upstream()], "prompt_cache = {}"))
    for minute in range(3):
        reply = gateway.chat(messages=with_rules("hi", f"Be brief. It is 12:0{minute}. {RULES}"))
    found = reply.headers["x-tokenpace-prefix-break"]
    assert "a time or date" in found
    assert "the system prompt, in the sentence at byte 10" in found
    assert "12:0" not in found
    gateway.chat(messages=with_rules("one"))
    assert "x-tokenpace-prefix-break" not in gateway.chat(messages=with_rules("two")).headers
    until(lambda: gateway.metric("tokenpace_prefix_breaks_total") >= 2)
    assert gateway.stop()[2]["prefix_break"] == found


def test_an_idle_model_and_a_used_prefix_are_kept_warm(serve, upstream):
    model = upstream(saying("ok"))
    gateway = serve(config=route([model], 'keep_warm = { every = "100ms" }'))
    until(lambda: model.seen)
    assert model.body["max_tokens"] == 1
    for _ in range(2):
        gateway.chat(messages=with_rules("my secret"))

    def pings():
        sent = [json.loads(body) for _, body in model.seen]
        return [each for each in sent if each.get("max_tokens") == 1 and SYSTEM in each["messages"]]

    assert "secret" not in json.dumps(until(pings))
    assert gateway.metric("tokenpace_requests_total", route="m (keep_warm)") > 0
    assert sum(record["applied"] != "keep_warm" for record in gateway.stop()) == 2


def test_keeping_warm_stops_at_its_cap(serve, upstream):
    model = upstream(saying("ok"))
    settings = 'keep_warm = { every = "20ms", max_daily_cost = 0.005 }'
    gateway = serve(config=route([model], settings, a="price = { input = 1, output = 4 }"))
    until(lambda: gateway.logged("keep_warm_capped"))
    # This upstream bills far more than a ping could cost, so the last one may pass the cap.
    assert 0.004 < sum(record["cost_usd"] for record in gateway.stop()) <= 0.005 + 0.00104


def test_rules_send_simple_requests_to_the_fast_model(serve, upstream):
    strong, fast = upstream(), upstream()
    gateway = serve(config=route([strong, fast], "complexity = {}"))
    hard = "Prove that there is no largest prime."
    assert gateway.ask("What is the capital of France?").target == "b"
    assert gateway.ask(hard).target == "a"
    later = [said("user", hard), said("assistant", "Suppose so."), said("user", "Thanks!")]
    assert gateway.chat(messages=later).target == "a"
    assert gateway.chat(tools=[{"type": "function", "function": {"name": "f"}}]).target == "a"
    fast.script = b""
    assert gateway.ask("Hello").target == "a"
    assert [record["complexity"] for record in gateway.stop()] == [0, 1, 1, 1, 0]


def test_pick_trains_a_router_that_the_gateway_follows(tokenpace, serve, upstream):
    def weak(request):
        return "wrong" if "zebra" in request["messages"][-1]["content"] else "right"

    rows = [f"Tell me of the {('zebra', 'cat')[n % 2]} in pen {n},right\n" for n in range(60)]
    (tokenpace.folder / "cases.csv").write_text("prompt,expected\n" + "".join(rows))
    config = route([upstream(saying("right")), upstream(saying(weak))])
    (tokenpace.folder / "tokenpace.toml").write_text(config)
    words = "pick b a --eval cases.csv --router router.json --requests 3 --min-quality 0.9"
    router = tokenpace(f"{words} --json").json["router"]
    assert (router["fast"], router["strong"], router["cases"]) == ("b", "a", 60)
    assert [point["quality"] for point in router["points"]] == [0.5, 0.75, 1, 1, 1]
    assert router["points"][2]["by_chance"] == 0.75
    assert router["route"] in tokenpace(words).out
    gateway = serve(config=config + router["route"])
    assert gateway.ask("Tell me of the zebra in pen 77").target == "a"
    assert gateway.ask("Tell me of the cat in pen 77").target == "b"
    assert "Give the fast target first" in tokenpace(words.replace("b a", "a b")).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sim/fast --eval few.csv --router r.json", "two targets"),
        ("sim/fast sim/mid --router r.json", "two targets"),
        ("sim/fast sim/mid --eval few.csv --router r.json", "needs 20 cases"),
        ("sim/fast sim/mid --eval few.csv --router few.csv", "would overwrite"),
    ],
)
def test_a_router_that_cannot_be_trained_is_refused_at_once(tokenpace, words, message):
    (tokenpace.folder / "few.csv").write_text("prompt,expected\nhi,ho\n")
    assert message in tokenpace(f"pick {words}", status=2).err
    assert not (tokenpace.folder / "r.json").exists()


def tool_turn(question, result):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    return [
        said("system", "Keep   these   spaces."),
        said("user", question),
        said("assistant", None, tool_calls=[call]),
        said("tool", result, tool_call_id="1"),
    ]


def test_level_one_loses_nothing_and_touches_only_results(serve, upstream):
    model = upstream()
    gateway = serve(config=route([model], "compress = {}"))
    rows = [{"name": f"a  b {number}", "price": 1.50} for number in range(50)]
    messages = tool_turn("Which?", json.dumps(rows, indent=2))
    assert "compression" in gateway.chat(messages=messages).applied
    assert model.body["messages"][:3] == messages[:3]
    assert model.body["messages"][3]["content"] == json.dumps(rows, separators=(",", ":"))
    assert "compression" not in gateway.chat().applied


def test_level_two_keeps_what_was_asked_about_the_same_way_on_every_turn(serve, upstream):
    model = upstream()
    gateway = serve(config=route([model], "compress = { level = 2, keep = 0.1 }"))
    lines = [f"Parcel {number} is on its way to depot {number * 7}." for number in range(300)]
    lines[150] = "The walrus lives in Oslo."
    messages = tool_turn("Where does the walrus live?", "\n".join(lines))
    gateway.chat(messages=messages)
    kept = model.body["messages"][3]["content"]
    assert lines[150] in kept
    assert len(kept) < len(messages[3]["content"]) / 5
    gateway.chat(messages=[*messages, said("assistant", "Oslo."), said("user", "And parcel 9?")])
    assert model.body["messages"][3]["content"] == kept


def test_output_is_limited_to_what_the_budget_has_time_for(serve):
    with simulator("--base-delay", "1ms", "--tpot", "10ms", "--model", "m") as url:
        gateway = serve(config=route([url], 'budget = "total=600ms"\noutput_limit = { floor = 8 }'))
        for _ in range(25):
            assert "output_limit" not in gateway.chat(max_tokens=5).applied
        cut = gateway.chat()
        assert "output_limit" in cut.applied
        assert b'"length"' in cut.body
        whole = gateway.chat(response_format={"type": "json_object"})
        assert "output_limit" not in whole.applied
        until(lambda: gateway.metric("tokenpace_cut_short_total") == 1)
    limited, exempt = gateway.stop()[-2:]
    assert 8 <= limited["output_tokens"] < 70
    assert exempt["output_tokens"] == 200


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("cache = true", "cache = {"),
        ("cache = { tll = 1 }", "The nearest is ttl"),
        ('cache = { mode = "semantic" }', "needs an embedder"),
        ("cache = { similarity = 0.9 }", 'without mode = "semantic"'),
        ("compress = { level = 3 }", "from 1 to 2"),
        ("output_limit = {}", "a budget with a total"),
        ("cascade = {}", "a different, strong one"),
        ('complexity = { fast = "z" }', "not among its targets"),
        ('complexity = { model = "none.json" }', "none.json"),
        ('disaggregate = { protocol = "vllm" }', "its prefill targets"),
        ('disaggregate = { protocol = "vllm", prefill = "a" }', "both prefill and decode"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(tokenpace, settings, message):
    (tokenpace.folder / "tokenpace.toml").write_text(route(["127.0.0.1:1"], settings))
    assert message in tokenpace("serve --check", status=2).err


def test_the_lines_that_explain_advises_make_a_route_that_works(tokenpace):
    with simulator("--base-delay", "1ms", "--prefill", "0.05ms", "--tpot", "3ms") as url:
        words = f"explain {url} --input-tokens 3000 --output-tokens 80 --requests 5 --json"
        advice = tokenpace(words).json["advice"]
    lines = {each["code"]: [one["line"] for one in each["route"]] for each in advice}
    assert {"prompt_caching", "shorter_prompt", "less_context", "output_limit"} <= lines.keys()
    for own in lines.values():
        assert len(tomllib.loads("\n".join(own))) == len(own)
        config = route(["127.0.0.1:1", "127.0.0.1:2"], "\n".join(own))
        config = config.replace("[targets.b]", "[targets.small]").replace('"b"]', '"small"]')
        (tokenpace.folder / "tokenpace.toml").write_text(config)
        tokenpace("serve --check")
