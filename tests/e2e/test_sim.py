"""The simulator, read by a client that is not ours."""

import json
import urllib.request

from scripts.harness import json_lines, simulator

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def chat(url, **fields):
    body = {"messages": [{"role": "user", "content": "word " * 96}], "max_tokens": 4, **fields}
    with direct.open(f"{url}/v1/chat/completions", json.dumps(body).encode()) as reply:
        return reply.read().decode()


def test_no_token_leaves_before_its_settings_allow(tmp_path):
    log = tmp_path / "sent.jsonl"
    timing = "--round-trip 20ms --base-delay 30ms --prefill 500us --tpot 10ms --jitter 0"
    stall = "--cold-start 40ms --stall-share 1 --stall 70ms --stall-after 2"
    with simulator(*timing.split(), *stall.split(), "--send-log", log) as url:
        chat(url, stream=True)
    [sent] = json_lines(log)
    for at, due_ms in zip(sent["tokens_ns"], [140, 150, 230, 240], strict=True):
        assert at / 1e6 >= due_ms - 0.1


def test_a_stream_has_the_apis_shape():
    with simulator("--tokens-per-event", "2") as url:
        blocks = chat(url, stream=True, stream_options={"include_usage": True}).split("\n\n")
    assert blocks[-2:] == ["data: [DONE]", ""]
    role, first, second, finish, usage = (json.loads(b.removeprefix("data: ")) for b in blocks[:-2])
    assert role["choices"][0]["delta"]["role"] == "assistant"
    assert [len(c["choices"][0]["delta"]["content"].split()) for c in (first, second)] == [2, 2]
    assert finish["choices"][0]["finish_reason"] == "length"
    assert (usage["usage"]["prompt_tokens"], usage["usage"]["completion_tokens"]) == (100, 4)


def test_a_repeated_prompt_is_cached():
    with simulator() as url:
        replies = [json.loads(chat(url)) for _ in range(2)]
    assert len(replies[0]["choices"][0]["message"]["content"].split()) == 4
    assert [r["usage"]["prompt_tokens_details"]["cached_tokens"] for r in replies] == [0, 96]
