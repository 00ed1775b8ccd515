"""llama.cpp and Ollama with a real model, whose account of each request we compare with ours."""

import statistics
import subprocess

import ollama
import pytest
from gateways import HI
from servers import relay

from scripts import engine
from scripts.engine import post


@pytest.fixture(scope="module")
def model(required):
    return required(engine.find_model(), "model")


@pytest.fixture(scope="module")
def llama(required, model):
    server = required(engine.find_server(), "llama-server")
    # Left to chance, so small a model sometimes says nothing at all.
    flags = ["--ctx-size", "4096", "--parallel", "4", "--temp", "0", "--ignore-eos"]
    with engine.serve(server, model, *flags) as address:
        yield address


def test_embeddings_are_sized_by_the_servers_own_count(tokenpace, required, model):
    server = required(engine.find_server(), "llama-server")
    with engine.serve(server, model, "--embeddings", "--pooling", "mean") as address:
        tokenpace(f"bench {address}/v1/embeddings --batch-size 3 --input-tokens 40 --requests 2")
    for record in tokenpace.records():
        assert (record["status"], record["batch_size"]) == ("ok", 3)
        assert record["input_tokens"] == pytest.approx(120, rel=0.03)


def test_the_model_speaks_sense(llama):
    question = [{"role": "user", "content": "What is the capital of France?"}]
    body = {"messages": question, "temperature": 0, "max_tokens": 16}
    assert "Paris" in post(llama, "/v1/chat/completions", body)["choices"][0]["message"]["content"]


def test_times_agree_with_the_servers_own(tokenpace, llama):
    done = tokenpace(f"bench {llama} --requests 5 --output-tokens 24 --json")
    assert done.result["conditions"]["simulated"] is False
    assert done.warnings == {"few_samples"}
    records = tokenpace.records()
    for record in records:
        assert record["input_tokens"] == pytest.approx(500, rel=0.02)
        assert (record["output_tokens"], record["cache"]) == (24, "miss")
        assert record["ttft_ms"] >= record["server_prefill_ms"] - 1
    # Both clocks time the same work, so a slow machine moves neither ratio. The server's
    # generation time runs from the first token to the last, as ours does.
    ttft = statistics.median(r["ttft_ms"] / r["server_prefill_ms"] for r in records)
    tpot = statistics.median(r["tpot_ms"] * 23 / r["server_decode_ms"] for r in records)
    print(f"ours over the server's: TTFT {ttft:.4f}, TPOT {tpot:.4f}")
    assert ttft == pytest.approx(1, abs=0.15)
    assert tpot == pytest.approx(1, abs=0.05)


def test_counts_equal_the_servers_tokenizer(tokenpace, llama):
    sent = []
    with relay(llama, sent) as address:
        tokenpace(f"bench {address} --requests 1 --input-tokens 150 --output-tokens 4")
    prompt = post(llama, "/apply-template", {"messages": sent[-1][1]["messages"]})["prompt"]
    tokens = post(llama, "/tokenize", {"content": prompt})["tokens"]
    assert tokenpace.records()[0]["input_tokens"] == len(tokens) == 150


def test_it_gives_verdicts_and_loses_no_request_to_closed_connections(tokenpace, llama):
    small = f"bench {llama} --input-tokens 64 --output-tokens 2 --concurrency 4 --json"
    passed = tokenpace(f"{small} --budget ttft=60s")
    assert (passed.json["verdict"], passed.result["failed"]) == ("pass", 0)
    assert tokenpace(f"{small} --budget ttft=1ms", status=1).json["verdict"] == "fail"


def test_mistakes_are_named(tokenpace, llama):
    assert "--input-tokens" in tokenpace(f"bench {llama} --input-tokens 1500", status=4).err
    assert "would answer with another" in tokenpace(f"bench {llama} --model nonesuch", status=2).err


@pytest.mark.parametrize(
    "api", ["openai-chat", "openai-completions", "openai-responses", "anthropic"]
)
def test_each_of_its_apis_streamed_or_not(tokenpace, llama, api):
    for mode in ("", "--no-stream"):
        tokenpace(
            f"bench {llama} --api {api} --input-tokens 100 --output-tokens 8 --requests 2 {mode}"
        )
        for record in tokenpace.records():
            assert (record["status"], record["tokens_estimated"]) == ("ok", False)
            assert record["input_tokens"] == pytest.approx(100, abs=2)
            assert record["output_tokens"] == 8
            assert (record["ttft_ms"] == record["total_ms"]) == bool(mode)


def test_its_cache_is_hit_when_warm_and_only_then(tokenpace, llama):
    flags = "--cache cold,warm --input-tokens 300 --output-tokens 2 --requests 2"
    tokenpace(f"bench {llama} {flags}")
    records = tokenpace.records()
    assert [record["cache"] for record in records] == ["miss", "miss", "hit", "hit"]
    assert records[-1]["cached_tokens"] == pytest.approx(270, abs=15)


def test_ollama_by_name_and_through_its_openai_api(tokenpace, required, model):
    program = required(engine.find_program("ollama", "ollama"), "ollama")
    flags = "--input-tokens 100 --output-tokens 8 --requests 4"
    with engine.serve_ollama(program, model, "smol") as address:
        tokenpace(f"bench ollama/smol {flags}", env={"OLLAMA_HOST": address})
        own = [record for record in tokenpace.records() if record["status"] != "empty"]
        compatible = tokenpace(f"bench {address} {flags} --json")
        missing = tokenpace("bench ollama/nonesuch", env={"OLLAMA_HOST": address}, status=4)
    assert "smol" in missing.err
    assert compatible.result["input_tokens"]["p50"] == pytest.approx(100, abs=2)
    for record in own:
        assert (record["api"], record["tokens_estimated"]) == ("ollama", False)
        assert record["input_tokens"] == pytest.approx(100, abs=2)
        assert 0 < record["output_tokens"] <= 8
        assert record["ttft_ms"] >= record["server_prefill_ms"] - 1 > 0
        assert record["server_load_ms"] is not None


def test_tokens_counts_as_the_server_then_does(tokenpace, llama):
    (tokenpace.folder / "prompt.txt").write_text("Is a café in Zürich worth 12345 words?")
    counted = tokenpace(f"tokens prompt.txt --target {llama} --json").json
    tokenpace(f"bench {llama} --prompts prompt.txt --output-tokens 4")
    assert counted["tokens_estimated"] is False
    assert counted["input_tokens"] == tokenpace.records()[0]["input_tokens"]


def test_pick_grades_two_quantisations_of_one_model(tokenpace, llama, model):
    server, smaller = engine.find_server(), tokenpace.folder / "Q4_0.gguf"
    quantize = [server.with_name("llama-quantize"), "--allow-requantize", model, smaller, "Q4_0"]
    subprocess.run(quantize, check=True, capture_output=True)
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
    rows = [f"What is the capital of {land}?,{city}" for land, city in capitals.items()]
    rows.append("What is the capital of Germany?,a wrong expectation")
    (tokenpace.folder / "cases.csv").write_text("\n".join(["question,answer", *rows]))
    flags = "--eval cases.csv --eval-tokens 12 --input-tokens 64 --output-tokens 2 --requests 3"
    with engine.serve(server, smaller, "--ctx-size", "1024") as other:
        done = tokenpace(f'pick {llama} {other} {flags} --json --extra-body {{"temperature":0}}')
    print([(each["target"], each["quality"], each["latency_ms"]) for each in done.json["ranked"]])
    assert done.json["rank"] == "quality"
    assert [each["graded"] for each in done.json["ranked"]] == [5, 5]
    assert all(0.4 <= each["quality"] <= 0.8 for each in done.json["ranked"])


def test_ollamas_client_reaches_ollama_and_llama_cpp(serve, required, model, llama, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    program = required(engine.find_program("ollama", "ollama"), "ollama")
    options = {"num_predict": 4, "num_ctx": 512, "temperature": 0}
    with engine.serve_ollama(program, model, "smol") as address:
        for target, applied in ((address, None), (llama, "translate")):
            gateway = serve(target)
            with ollama.Client(gateway.url) as sdk:
                name = sdk.list().models[0].model
                assert "completion" in sdk.show(name).capabilities
                assert sdk.chat(name).done_reason == "load"
                *lines, last = sdk.chat(name, HI, stream=True, options=options)
            assert "".join(line.message.content for line in lines)
            assert (last.eval_count, last.done_reason) == (4, "length")
            assert last.eval_duration > 0
            (record,) = gateway.stop()
            assert (record["api"], record["status"], record["output_tokens"]) == ("ollama", "ok", 4)
            assert record["applied"] == applied
