"""`explain` on turns, on tasks and on calls that are not of a text model."""

import re

import pytest
from gateways import route
from made_up import turns, write

from scripts.harness import simulator

BRIEF = "--concurrency 3 --requests 6 --duration 1s"


def assert_adds_up(found):
    for kind, wait in [("", "mean_ttfo_ms"), ("tail_", "tail_ttfo_ms")]:
        assert sum(filter(None, found[f"{kind}parts_ms"].values())) == pytest.approx(
            found[wait], abs=0.01
        )
        if stages := found[f"{kind}stages_ms"]:
            assert sum(stages.values()) == pytest.approx(found[wait], abs=0.01)
        for each in found["stage_parts"]:
            parts = filter(None, each[f"{kind}parts_ms"].values())
            assert sum(parts) == pytest.approx(stages[each["stage"]], abs=0.01)


def test_stored_turns_are_blamed_by_stage_and_everything_adds_up(tokenpace):
    write(tokenpace.folder / "turns.jsonl", turns())
    found = tokenpace("explain --run turns.jsonl --percentile 90 --json").json
    assert (found["blamed_stage"], found["tail_blamed_stage"]) == ("llm", "search")
    assert (found["requests"], found["tail_requests"]) == (39, 4)
    assert found["failed_stages"] == {"tts": 1}
    assert found["stages_ms"]["(untimed)"] == pytest.approx(10)
    assert_adds_up(found)
    first = found["advice"][0]
    assert (first["code"], first["stage"]) == ("more_replicas", "llm")
    assert first["saved_ms"] == pytest.approx(400)


def test_a_slow_reranker_is_blamed_and_then_split_by_calls_to_it_alone(tokenpace):
    with simulator("rerank", "--prefill", "1ms", "--jitter", "0") as url:
        (tokenpace.folder / "tokenpace.toml").write_text(
            f'[targets.ranker]\nurl = "{url}"\napi = "rerank"\n'
            '[pipelines.rag]\nstages = ["sim/search", "ranker", "sim/fast"]\n'
        )
        found = tokenpace(f"explain rag {BRIEF} --output-tokens 2 --json").json
    assert_adds_up(found)
    assert found["blamed_stage"] == "ranker"
    ranker = next(each for each in found["stage_parts"] if each["stage"] == "ranker")
    assert ranker["parts_ms"]["prefill"] > ranker["parts_ms"]["other"]
    assert ("fewer_passages", "ranker") in [(a["code"], a["stage"]) for a in found["advice"]]
    stored = tokenpace("explain --run last --json").json
    assert stored["stages_ms"] == found["stages_ms"]
    assert [a["code"] for a in stored["advice"]] == [a["code"] for a in found["advice"]]


@pytest.mark.parametrize("kind", ["embed", "rerank", "search", "stt", "tts"])
def test_a_call_that_generates_no_text_is_split_with_no_word_of_prompts(tokenpace, kind):
    found = tokenpace(f"explain sim/{kind} {BRIEF} --json").json
    assert_adds_up(found)
    parts = found["parts_ms"]
    assert parts["thinking"] is None
    assert (parts["prefill"] is None) == (kind == "search")
    assert parts.get("leading_silence") == (pytest.approx(40, abs=2) if kind == "tts" else None)
    said = str([found["advice"], found["limits"], found["warnings"]])
    assert not re.search("prompt|prefill|first token|max_tokens|[Ss]tream", said)


def test_a_gateways_traced_calls_are_explained_as_tasks_unless_a_target_is_chosen(tokenpace, serve):
    with simulator("--base-delay", "1ms", "--tpot", "0.1ms", "--model", "m") as url:
        gateway = serve(config=route([url]))
        for call in range(6):
            trace = f"00-{1 + call // 2:032x}-0123456789abcdef-01"
            assert gateway.chat(headers={"traceparent": trace}).status == 200
        gateway.stop()
    for run in ("last", "last:(tasks)"):
        found = tokenpace(f"explain --run {run} --json").json
        assert (found["requests"], set(found["stages_ms"])) == (3, {"a", "(untimed)"})
        assert_adds_up(found)
    assert tokenpace("explain --run last:a --json").json["requests"] == 6
    groups = tokenpace("explain --run last --by trace_id --json").json["groups"]
    assert [each["requests"] for each in groups] == [1, 1, 1]


def test_one_user_gets_the_turns_that_were_asked_for(tokenpace):
    (tokenpace.folder / "tokenpace.toml").write_text(
        '[pipelines.rag]\nstages = ["sim/embed", "sim/search"]\n'
    )
    found = tokenpace("explain rag --concurrency 1 --requests 30 --duration 1s --json").json
    assert found["requests"] >= 30
