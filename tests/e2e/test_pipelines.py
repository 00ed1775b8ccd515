"""Pipelines of simulated stages, through every command that takes a target."""

import contextlib
import json
import socket
import time

import pytest
from gateways import DONE, STREAM_HEAD, closing, event
from rehearsal import write_speech
from test_cluster import run as run_on_ranks

from scripts.harness import simulator

INSTANT = ["--base-delay", "1ms", "--prefill", "0", "--tpot", "1ms", "--speech-speed", "100"]
VOICE = "--audio hello.wav --output-tokens 24"
CONFIG = """
[targets.stt]
url = "{stt}/v1/audio/transcriptions"
{stt_more}
[targets.embed]
url = "{embed}/v1/embeddings"
[targets.search]
url = "{search}/search"
api = "http"
body = '{{"query": {{text}}, "vector": {{embedding}}}}'
output = "/passages"
[targets.profile]
url = "{profile}/search"
api = "http"
body = '{{"query": {{text}}, "limit": 1}}'
output = "/passages"
[targets.rerank]
url = "{rerank}/v1/rerank"
[targets.llm]
url = "{llm}"
{llm_more}
[targets.tts]
url = "{tts}/v1/audio/speech"
{tts_more}

[pipelines.call]
stages = ["stt", "llm", "tts"]
[pipelines.rag]
stages = ["embed", ["search", "profile"], "rerank", "llm"]
passages = 2
[pipelines.plain]
stages = ["profile", "llm"]
[pipelines.backwards]
stages = ["llm", "stt"]
"""


@pytest.fixture
def configure(tokenpace):
    """Writes the configuration. A stage's own flags give it a simulator of its own."""
    write_speech(tokenpace.folder / "hello.wav")
    with contextlib.ExitStack() as stack:

        def write(**own):
            usual = stack.enter_context(simulator(*INSTANT))
            values = dict.fromkeys(
                ["stt", "embed", "search", "profile", "rerank", "llm", "tts"], usual
            )
            values |= dict.fromkeys(["stt_more", "llm_more", "tts_more"], "")
            for name, value in own.items():
                is_flags = isinstance(value, list)
                values[name] = stack.enter_context(simulator(*value)) if is_flags else value
            (tokenpace.folder / "tokenpace.toml").write_text(CONFIG.format(**values))

        yield write


def stages_of(record):
    stages = record["stages"]
    return json.loads(stages) if isinstance(stages, str) else stages


def test_slow_speech_fails_a_turn_that_the_model_alone_would_pass(tokenpace, configure):
    configure(llm=["--base-delay", "300ms"], tts=["--base-delay", "900ms", "--speech-speed", "100"])
    load = "--budget voice-turn --output-tokens 8 --concurrency 20 --json"
    assert tokenpace(f"bench llm {load} --requests 100").result["verdict"] == "pass"

    result = tokenpace(f"bench call --audio hello.wav {load} --requests 20", status=1).result
    assert result["verdict"] == "fail"
    assert result["ttfo_ms"]["p50"] > 900
    conditions = result["conditions"]
    assert (conditions["api"], conditions["stages"]) == ("pipeline", "stt > llm > tts")
    assert (conditions["speaks"], conditions["simulated"], conditions["hosted"]) == (
        True,
        True,
        False,
    )


def test_speech_begins_before_the_answer_ends_and_its_gaps_are_a_stall(tokenpace, configure):
    configure(
        llm=["--base-delay", "1ms", "--tpot", "40ms", "--sentence-tokens", "8"],
        tts=[*INSTANT, "--sound-per-char", "1ms", "--leading-silence", "20ms"],
    )
    tokenpace(f"bench call {VOICE} --requests 1")
    (record,) = tokenpace.records()
    stt, llm, *speech = stages_of(record)
    assert [stage["name"] for stage in (stt, llm, *speech)] == ["stt", "llm", "tts", "tts", "tts"]
    assert [stage.get("background", False) for stage in speech] == [False, True, True]
    assert llm["start_ms"] >= stt["start_ms"] + stt["ms"] - 0.01
    assert llm["handoff_ms"] < llm["ms"]
    first = speech[0]
    assert record["ttfo_ms"] == pytest.approx(first["start_ms"] + first["handoff_ms"], abs=0.01)
    assert record["output_audio_ms"] == pytest.approx(
        sum(each["output_audio_ms"] for each in speech)
    )
    assert record["stall_ms"] > 0


def test_a_rerank_keeps_the_best_passages_for_the_model(tokenpace, configure):
    configure()
    tokenpace("bench rag --output-tokens 4 --requests 2 --concurrency 1,2")
    records = tokenpace.records()
    assert len(records) == 4
    for record in records:
        stages = {stage["name"]: stage for stage in stages_of(record)}
        assert list(stages) == ["embed", "search", "profile", "rerank", "llm"]
        assert stages["rerank"]["batch_size"] == 5 + 1
        assert 2 * 64 < record["input_tokens"] < 3 * 64


def test_a_service_is_sent_the_real_embedding_and_its_output_reaches_the_model(
    tokenpace, configure, upstream
):
    search, llm = upstream(closing(200, {"passages": ['Rome is "old".']})), upstream()
    configure(search=f"http://{search.address}", llm=f"http://{llm.address}")
    (tokenpace.folder / "questions.csv").write_text("prompt\nHow old is Rome?\n")
    with (tokenpace.folder / "tokenpace.toml").open("a") as file:
        file.write('[pipelines.short]\nstages = ["embed", "search", "llm"]\nsystem = "Be kind."\n')
    tokenpace("bench short --prompts questions.csv --model m")
    assert (search.body["query"], len(search.body["vector"])) == ("How old is Rome?", 384)
    assert llm.body["model"] == "m"
    assert [message["content"] for message in llm.body["messages"]] == [
        "Be kind.",
        'Rome is "old".\n\nHow old is Rome?',
    ]


def test_reasoning_that_only_its_closing_tag_gives_away_is_not_spoken(
    tokenpace, configure, upstream
):
    class Pause:
        def wait(self, _):
            time.sleep(0.1)

    thought, answer = event(content="Let me see. Hmm. "), event(content="</think>Yes. It is.")
    llm = upstream([STREAM_HEAD + thought, Pause(), answer + DONE])
    configure(llm=f"http://{llm.address}")
    tokenpace(f"bench call {VOICE} --requests 1")
    (record,) = tokenpace.records()
    assert record["input_characters"] == len("Yes." + "It is.")
    assert record["ttfo_ms"] > 100


def test_the_same_recording_meets_the_prefix_cache_only_in_a_warm_run(tokenpace, configure):
    configure()
    with (tokenpace.folder / "tokenpace.toml").open("a") as file:
        file.write(f'[pipelines.long]\nstages = ["stt", "llm"]\nsystem = "{"Be kind " * 100}"\n')
    tokenpace(f"bench long {VOICE} --requests 3 --cache cold,warm")
    assert [record["cache"] for record in tokenpace.records()] == ["miss"] * 3 + ["hit"] * 3


def test_a_failed_stage_fails_its_turn_and_is_named(tokenpace, configure):
    configure(tts=[*INSTANT, "--fault", "http-error=30%", "--seed", "1"])
    tokenpace("bench call --audio hello.wav --output-tokens 4 --requests 30")
    failed = [record for record in tokenpace.records() if record["status"] != "ok"]
    assert 0 < len(failed) < 30
    for record in failed:
        assert (record["failed_stage"], record["http_status"]) == ("tts", 500)
        assert record["error"].startswith("stage tts: HTTP 500")


@pytest.mark.parametrize(
    ("stage", "fault", "words", "said"),
    [
        ("tts", "silent-audio", f"call {VOICE}", "stage tts: the speech is silent"),
        ("stt", "empty", f"call {VOICE}", "stage stt: the transcript is empty"),
        ("profile", "empty", "plain", "stage profile: it found no passage"),
    ],
)
def test_calibration_finds_a_bad_stage_before_any_load(
    tokenpace, configure, stage, fault, words, said
):
    configure(**{stage: [*INSTANT, "--fault", fault]})
    done = tokenpace(f"bench {words} --requests 50", status=4)
    assert said in " ".join((done.out + done.err).split())
    assert sum(run["requests"] for run in tokenpace("runs --json").json["runs"]) <= 1


def test_speech_in_a_format_that_cannot_be_timed_is_refused(tokenpace, configure):
    configure(tts_more='extra_body = { response_format = "opus" }')
    said = " ".join(tokenpace(f"bench call {VOICE}", status=2).err.split())
    assert "stage tts: the reply is" in said
    assert "response_format" in said


def test_a_stage_that_is_down_is_named_with_its_remedy(tokenpace, configure):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        configure(profile=f"http://127.0.0.1:{closed.getsockname()[1]}")
        done = tokenpace("bench plain", status=4)
    said = " ".join((done.out + done.err).split())
    assert "stage profile: cannot connect" in said
    assert "Start the server" in said


def test_what_cannot_apply_is_refused(tokenpace, configure):
    configure()
    (tokenpace.folder / "cases.csv").write_text("prompt,expected\n1 + 1?,2\n")
    for words, said in [
        ("bench backwards", "in the pipeline backwards, stt takes the user's speech"),
        ("bench call", "--audio"),
        ("bench rag --audio hello.wav", "--audio"),
        ("bench rag --input-tokens 9", "--input-tokens cannot go with the pipeline rag"),
        ("bench rag --turns 2", "--turns cannot go with"),
        ("bench rag --batch-size 2", "--batch-size"),
        ("bench rag --header A:b", "which stage"),
        ("bench rag --voice alloy", "does not speak"),
        ("bench rag --max-cost 1", "no stage of rag has a price"),
        (f"bench call {VOICE} --prompts cases.csv", "--prompts"),
        (f"pick call {VOICE} --eval cases.csv", "--eval cannot grade the pipeline call"),
        ("serve rag --check", "rag is a pipeline"),
    ]:
        assert said in " ".join(tokenpace(words, status=2).err.split()), words


PRICES = {
    "stt_more": "price = { per_request = 0.001 }",
    "llm_more": "price = { input = 0, output = 100 }",
    "tts_more": "price = { per_request = 0.01 }",
}


def test_the_cost_is_of_every_call_and_max_cost_bounds_it(tokenpace, configure):
    configure(**PRICES)
    each = 0.001 + 24 * 100e-6 + 2 * 0.01
    (estimate,) = tokenpace(f"bench call {VOICE} --requests 100 --dry-run --json").json["estimates"]
    assert estimate["cost_usd"] == pytest.approx(100 * each, rel=0.1)

    result = tokenpace(f"bench call {VOICE} --requests 100 --max-cost 0.5 --json").result
    costs = [record["cost_usd"] for record in tokenpace.records()]
    assert 3 < len(costs) < 100
    assert costs == pytest.approx([each] * len(costs))
    assert sum(costs) < result["cost_usd"] <= 0.5


def test_max_cost_needs_the_price_of_a_hosted_stage(tokenpace, configure):
    configure(**PRICES | {"tts_more": 'provider = "openai"\nmodel = "m"'})
    done = tokenpace(f"bench call {VOICE} --max-cost 1 --dry-run", status=2)
    assert "the stage tts has no price" in done.err


def test_turns_are_spaced_for_the_tightest_quota(tokenpace, configure):
    configure(stt_more="rpm = 6000", tts_more="rpm = 1200")
    result = tokenpace(f"bench call {VOICE} --requests 4 --concurrency 4 --json").result
    assert result["conditions"]["rpm"] == 0.9 * 1200 / 2
    assert sum(record["paced_ms"] or 0 for record in tokenpace.records()) > 0

    configure(llm_more="tpm = 20")
    assert "the tpm of the stage llm" in tokenpace(f"bench call {VOICE}", status=2).err


def test_compare_and_pick_take_pipelines(tokenpace, configure):
    configure(profile=["--base-delay", "200ms"], rerank=["--base-delay", "400ms"])
    load = "--output-tokens 4 --requests 20 --concurrency 10"
    compared = tokenpace(f"compare plain rag {load}", status=1).out
    assert "REGRESSION" in compared
    assert compared.count("First output median") == compared.count("Whole turn median") == 1

    (tokenpace.folder / "cases.csv").write_text("prompt,expected\n1 + 1?,2\n2 + 2?,4\n")
    pick = tokenpace(
        f"pick rag plain {load} --rank latency --eval cases.csv --eval-tokens 4 --json"
    )
    assert (pick.json["winner"], pick.json["routes"]) == ("plain", None)
    graded = [record for record in tokenpace.records() if record["correct"] is not None]
    assert [record["api"] for record in graded] == ["pipeline"] * 4


def test_a_search_for_the_capacity_counts_turns(tokenpace, configure):
    # So slow that a busy machine's own lateness cannot leave the verdict undecided.
    configure(llm=["--base-delay", "3s"])
    words = "--budget task=30s --capacity --concurrency 20 --up-to 20 --requests 60"
    results = tokenpace(f"bench plain {words} --output-tokens 2 --json").json["results"]
    assert {result["conditions"]["concurrency"] for result in results} == {20}
    assert (results[0]["verdict"], results[0]["task_ms"]["n"]) == ("pass", 60)


def test_a_watch_probes_with_turns(tokenpace, configure):
    configure(**PRICES)
    tokenpace(f"watch call {VOICE} --every 20ms --listen 127.0.0.1:0 --requests 2 --max-cost 1")
    records = tokenpace.records()
    assert [(record["status"], record["api"]) for record in records] == [("ok", "pipeline")] * 2
    assert all(record["cost_usd"] for record in records)


def test_ranks_share_the_turns(tokenpace, configure, redis):
    configure()
    words = f"call {VOICE} --concurrency 2 --requests 6 --cluster {redis.url}"
    assert run_on_ranks(tokenpace, 2, words).result["total_ms"]["n"] == 6
    records = tokenpace.records()
    assert {record["rank"] for record in records} == {0, 1}
    assert all(stages_of(record)[0]["name"] == "stt" for record in records)
