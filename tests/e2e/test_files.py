"""Encodings, public formats and flags' values, on the commands that take them."""

import json

import pytest
from servers import relay

RUSSIAN = "prompt,expected,model\r\nГде вокзал?,там,big\r\n".encode("cp1251")


def test_a_file_in_another_encoding_is_sent_only_once_that_is_named(tokenpace, fast):
    (tokenpace.folder / "p.csv").write_bytes(RUSSIAN)
    seen = []
    with relay(fast, seen) as address:
        bench = f"bench {address} --prompts p.csv --output-tokens 2 --json"
        refused = tokenpace(bench, status=2).err
        assert ("p.csv:2: " in refused, "--encoding" in refused, seen) == (True, True, [])
        done = tokenpace(f"{bench} --encoding windows-1251")
    assert seen[-1][1]["messages"] == [{"role": "user", "content": "Где вокзал?"}]
    assert any("were not sent: model" in each["message"] for each in done.result["warnings"])


@pytest.mark.parametrize(
    "words",
    [
        "bench sim/fast --dry-run --trace p.csv",
        "explain --run p.csv",
        "pick --run p.csv",
        "compare p.csv p.csv",
        "report p.csv",
        "runs import p.csv",
        "runs export p.csv",
        "tokens p.csv",
    ],
)
def test_every_command_that_reads_data_takes_its_encoding(tokenpace, words):
    (tokenpace.folder / "p.csv").write_bytes(RUSSIAN)
    assert "p.csv:2: this line is not UTF-8" in tokenpace(words, status=2).err
    assert "p.csv:2: this line is not ascii" in tokenpace(f"{words} --encoding ascii", status=2).err


def test_small_blocks_share_as_much_of_a_prompt_as_the_trace_says(tokenpace, fast):
    with (tokenpace.folder / "t.jsonl").open("w") as file:
        for row, shared in enumerate((64, 16, 48)):
            ids = [*range(shared), *range(100 * (row + 1), 100 * (row + 1) + 64 - shared)]
            lengths = {"input_length": 1024, "output_length": 2}
            print(json.dumps({"timestamp": row * 0.25, **lengths, "hash_ids": ids}), file=file)
    tokenpace(f"bench {fast} --trace t.jsonl")
    cached = [record["cached_tokens"] for record in tokenpace.records()]
    assert cached == pytest.approx([0, 256, 768], abs=32)


@pytest.mark.parametrize(
    "words",
    [
        "report last --html --json",
        "runs export last --records --db x",
        "bench sim/fast --dry-run --model --api-key=secret",
        "tokens --target -h",
    ],
)
def test_a_flag_is_never_taken_for_the_value_of_the_one_before(tokenpace, words):
    error = tokenpace(words, status=2).err
    assert "needs a value, and is followed by -" in error
    assert "secret" not in error
    assert list(tokenpace.folder.iterdir()) == []


def test_a_value_that_starts_with_dashes_can_be_joined_to_its_flag(tokenpace):
    (tokenpace.folder / "--p").write_text("Hi")
    assert tokenpace("bench sim/fast --dry-run --json --prompts=--p").json["dry_run"]


def test_each_line_of_sglangs_results_is_a_run(tokenpace):
    summary = {"backend": "sglang-oai-chat", "duration": 2, "total_output_tokens_retokenized": 3}
    details = {
        "server_info": {"served_model_name": "m"},
        "input_lens": [9, 9],
        "output_lens": [3, 0],
        "ttfts": [0.1, 0],
        "itls": [[0.01, 0.03], []],
        "errors": ["", "Too Many Requests"],
    }
    lines = [
        summary | details | {"request_rate": float("inf"), "max_concurrency": None},
        summary | details | {"request_rate": "trace", "tag": "replay"},
    ]
    (tokenpace.folder / "s.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    runs = tokenpace("runs import s.jsonl --json").json["runs"]
    assert [run["source"] for run in runs] == ["sglang", "sglang"]
    results = tokenpace("report all --json").json["results"]
    assert {(r["conditions"]["target"], r["conditions"]["concurrency"]) for r in results} == {
        ("m", 2),
        ("replay", None),
    }
    good, bad = tokenpace.records()
    assert (good["ttft_ms"], good["total_ms"], good["tpot_ms"]) == pytest.approx((100, 140, 20))
    assert (good["api"], bad["status"]) == ("openai-chat", "rate_limited")

    (tokenpace.folder / "s.jsonl").write_text(json.dumps(summary))
    assert "--output-details" in tokenpace("report s.jsonl", status=2).err


def test_a_request_with_broken_json_is_not_counted_as_text(tokenpace):
    (tokenpace.folder / "r.json").write_text('{"messages": [{"role": "user", "content": "Hi"},]}')
    assert "is not valid JSON" in tokenpace("tokens r.json", status=2).err
