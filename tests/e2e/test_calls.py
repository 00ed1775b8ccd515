"""Embeddings, rerank, transcription, speech, images and HTTP services as targets."""

import base64
import io
import json
import math
import re
import socketserver
import struct
import time
import urllib.parse
import wave

import pytest
from call_servers import posted_to, tone, wav
from servers import GOOD_STREAM, answering, listening, response
from test_cluster import run as run_ranks

from scripts.harness import simulator


@pytest.mark.parametrize("kind", ["embed", "rerank", "search", "stt", "tts"])
def test_each_kind_gets_a_verdict_with_no_word_of_tokens(tokenpace, kind):
    load = f"bench sim/{kind} --concurrency 6 --requests 12 --json"
    done = tokenpace(f"{load} --budget ttfo.p50=1ms", status=1)
    assert done.result["conditions"]["simulated"] is True
    assert not [
        each for each in done.result["warnings"] if re.search(r"tokens?\b", each["message"])
    ]
    assert {(each["status"], each["tps"]) for each in tokenpace.records()} == {("ok", None)}


def test_the_other_commands_take_them(tokenpace, redis):
    tokenpace("bench sim/embed --budget ttfo=1ms --capacity --up-to 2", status=1)
    assert {each["status"] for each in tokenpace.records()} <= {"ok", "cancelled"}
    with simulator("--model", "stt") as one, simulator("--model", "stt") as other:
        (tokenpace.folder / "a.wav").write_bytes(wav(tone(200)))
        both = f"{one} {other} --api openai-transcriptions --audio a.wav --concurrency 6"
        tokenpace(f"pick {both} --budget ttfo=1ms --requests 12", status=1)
        assert tokenpace.start(f"compare {both} --requests 12").wait(120) in (0, 1, 3)
        assert [each["status"] for each in tokenpace.records() if not each["warmup"]] == ["ok"] * 24
        words = f"{one}/v1/audio/transcriptions --audio a.wav --concurrency 2 --requests 6"
        run_ranks(tokenpace, 2, f"{words} --cluster {redis.url}")
    assert {(each["rank"], each["input_audio_ms"]) for each in tokenpace.records()} == {
        (0, 200),
        (1, 200),
    }


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("sim/embed --budget tps=50", "tps clause"),
        ("sim/stt --budget voice", "tps clause"),
        ("sim/fast --budget stall=50ms", "stall clause"),
        ("sim/tts --steps 3", "--steps has no meaning"),
        ("sim/tts --no-stream", "--no-stream has no meaning"),
        ("sim/embed --output-tokens 9", "--output-tokens has no meaning"),
        ("sim/rerank --cache warm", "--cache warm has no meaning"),
        ("sim/stt --input-tokens 9", "--input-tokens has no meaning"),
        ("sim/fast --batch-size 2", "--batch-size has no meaning"),
        ("sim/fast --voice alloy", "--voice has no meaning"),
        ("sim/fast --api openai-completions --images 1", "--images has no meaning"),
        ("sim/fast --images 1 --image-size 9x9", "from 16 to 4096"),
        ("sim/stt --audio none.wav", "no such file"),
        ("127.0.0.1:1 --api openai-transcriptions --dry-run", "with --audio"),
        ("sim/stt --price 1,2 --max-cost 1", "does not fit its calls"),
        ("sim/search --price 1,2 --max-cost 1", "does not fit its calls"),
    ],
)
def test_what_cannot_apply_is_refused(tokenpace, words, said):
    assert said in tokenpace(f"bench {words}", status=2).err


def test_embeddings_are_sized_by_the_server_and_never_repeat(tokenpace):
    def embed(_, request):
        texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
        tokens = sum(2 * len(text.split()) + 2 for text in texts)
        return response(
            200, {"data": [{"embedding": [1]}] * len(texts), "usage": {"prompt_tokens": tokens}}
        )

    with posted_to(embed) as (address, seen):
        tokenpace(f"bench {address}/v1/embeddings --input-tokens 100 --batch-size 1,4 --requests 2")
        sizes = {(each["batch_size"], each["input_tokens"]) for each in tokenpace.records()}
        assert sizes == {(1, 100), (4, 400)}
        assert len({str(request) for _, request in seen}) == len(seen)
        (tokenpace.folder / "texts.txt").write_text("a\nb\nc\nd\ne\nf\n")
        tokenpace(f"bench {address}/v1/embeddings --prompts texts.txt --batch-size 2 --requests 2")
    assert [request["input"] for _, request in seen[-3:]] == [["e", "f"], ["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    ("path", "field"),
    [("/v1/rerank", "documents"), ("/v2/rerank", "documents"), ("/rerank", "texts")],
)
def test_a_rerankers_shape_is_found(tokenpace, path, field):
    def rank(asked, request):
        if asked != path or field not in request:
            return response(404 if asked != path else 422, {"error": "no"})
        name = "score" if field == "texts" else "relevance_score"
        scores = [{"index": n, name: 0.5} for n in range(len(request[field]))]
        return response(200, scores if field == "texts" else {"results": scores})

    with posted_to(rank) as (address, seen):
        tokenpace(f"bench {address} --api rerank --batch-size 3 --requests 2")
    assert [(each["status"], each["batch_size"]) for each in tokenpace.records()] == [("ok", 3)] * 2
    assert seen[-1][0] == path


def test_each_recording_is_sent_in_turn_as_a_form(tokenpace):
    (tokenpace.folder / "calls").mkdir()
    for name, ms in [("a", 100), ("b", 200)]:
        (tokenpace.folder / f"calls/{name}.wav").write_bytes(wav(tone(ms)))

    def transcribe(_, form):
        return response(400, {"error": "no"}) if "stream" in form else response(200, {"text": "Hi"})

    with posted_to(transcribe) as (address, seen):
        words = '--model m --audio calls --extra-body {"language":"en"} --requests 3'
        tokenpace(f"bench {address}/v1/audio/transcriptions {words} --price per_audio_minute=60")
    assert [each["cost_usd"] for each in tokenpace.records()] == [0.1, 0.2, 0.1]
    forms = [form for _, form in seen[-3:]]
    assert {(form["model"], form["language"]) for form in forms} == {(b"m", b"en")}
    assert forms[0]["file"] != forms[2]["file"]
    with wave.open(io.BytesIO(forms[1]["file"])) as sent:
        assert (sent.getframerate(), sent.getnframes()) == (24000, 4800)


def test_a_slow_upload_is_no_part_of_a_transcripts_time(tokenpace):
    class SlowReader(socketserver.StreamRequestHandler):
        def handle(self):
            head = b""
            while (line := self.rfile.readline()).strip():
                head += line
            if length := re.search(rb"Content-Length: (\d+)", head):
                time.sleep(0.4)
                self.rfile.read(int(length[1]))
            if head:
                self.wfile.write(response(200, {"text": "Hi"}, "Connection: close\r\n"))

    # More than the kernel's buffers hold.
    (tokenpace.folder / "long.wav").write_bytes(wav(tone(100, 24000) * 2900, 24000))
    with listening(SlowReader) as address:
        tokenpace(f"bench {address}/v1/audio/transcriptions --audio long.wav --requests 1")
    (record,) = tokenpace.records()
    assert record["duration_ms"] - record["ttfo_ms"] > 300


def test_speech_is_never_timed_at_a_guessed_rate(tokenpace):
    def speak(_, request):
        if request["response_format"] != "pcm" or "voice" in request:
            return response(400, {"error": "no"})
        return response(200, tone(100, silence_ms=300), "Content-Type: audio/pcm\r\n")

    with posted_to(speak) as (address, _):
        words = f"bench {address}/v1/audio/speech --requests 1"
        assert "--sample-rate" in tokenpace(words, status=2).err
        tokenpace(f"{words} --sample-rate 16000")
    (record,) = tokenpace.records()
    assert record["leading_silence_ms"] == pytest.approx(300, abs=0.2)
    assert record["output_audio_ms"] == pytest.approx(400)


def test_raw_speech_is_used_where_only_that_is_streamed(tokenpace):
    samples = tone(100, 22050, silence_ms=100)

    def speak(_, request):
        if request["response_format"] == "wav":
            yield response(200, wav(samples, 22050), "Content-Type: audio/wav\r\n")
            return
        reply = response(200, samples, "Content-Type: audio/pcm\r\n")
        yield reply[:-2000]
        time.sleep(0.5)
        yield reply[-2000:]

    with posted_to(speak) as (address, seen):
        tokenpace(f"bench {address}/v1/audio/speech --voice v --requests 1")
    assert (seen[-1][1]["response_format"], seen[-1][1]["voice"]) == ("pcm", "v")
    assert tokenpace.records()[0]["output_audio_ms"] == pytest.approx(200)


@pytest.mark.parametrize(
    ("audio", "status", "said"),
    [(b"ID3\4" + bytes(99), 2, "is mp3"), (wav(bytes(9600)), 4, "silent")],
    ids=["mp3", "silent"],
)
def test_speech_that_cannot_be_heard_gets_no_load(tokenpace, audio, status, said):
    with posted_to(lambda *_: response(200, audio)) as (address, seen):
        done = tokenpace(f"bench {address}/v1/audio/speech --requests 99", status=status)
    assert said in done.out + done.err
    assert "reason" not in done.out + done.err
    assert len(seen) <= 4


@pytest.mark.parametrize(
    ("target", "price"),
    [
        ("sim/tts", "per_million_characters=1000"),
        ("sim/stt", "per_audio_minute=4"),
        ("sim/search", "per_request=0.1"),
        ("sim/fast --images 1 --input-tokens 40 --output-tokens 1", "input=100,output=100"),
    ],
)
def test_max_cost_is_kept(tokenpace, target, price):
    words = f"bench {target} --price {price} --concurrency 4"
    estimate = tokenpace(f"{words} --requests 98 --dry-run --json").json["estimates"][0]["cost_usd"]
    tokenpace.start(f"{words} --requests 98 --max-cost 1").wait(120)
    costs = [each["cost_usd"] for each in tokenpace.records()]
    assert 0.5 < sum(costs) <= 1
    assert estimate == pytest.approx(100 * costs[0], rel=0.15)


@pytest.mark.parametrize(
    "api", ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
)
def test_images_reach_every_text_api(tokenpace, api):
    images = "--images 2 --image-size 448x224"
    tokenpace(
        f"bench sim/fast --api {api} {images} --input-tokens 50 --output-tokens 1 --requests 1"
    )
    assert tokenpace.records()[0]["input_tokens"] == pytest.approx(50 + 2 * 128, abs=1)


@pytest.mark.parametrize(("cache", "different"), [("cold", 3), ("warm", 1)])
def test_pixels_are_new_unless_the_cache_is_warm(tokenpace, cache, different):
    prompt = {"messages": [{"role": "user", "name": "n", "content": "What is it?"}]}
    (tokenpace.folder / "p.jsonl").write_text(json.dumps(prompt))
    with posted_to(lambda *_: GOOD_STREAM) as (address, seen):
        tokenpace(f"bench {address} --prompts p.jsonl --images 1 --cache {cache} --requests 3")
    messages = [request["messages"][-1] for _, request in seen[-3:]]
    assert all(each["content"][1]["text"].endswith("What is it?") for each in messages)
    urls = {each["content"][0]["image_url"]["url"] for each in messages}
    assert len(urls) == different
    file = base64.b64decode(urls.pop().removeprefix("data:image/png;base64,"))
    assert (file[1:4], struct.unpack(">II", file[16:24])) == (b"PNG", (512, 512))


def test_a_server_that_ignores_images_is_not_measured(tokenpace):
    usage = {"prompt_tokens": 30, "completion_tokens": 1}
    reply = {"choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}], "usage": usage}
    with answering(lambda *_: response(200, reply)) as address:
        assert "ignores them" in tokenpace(f"bench {address} --images 1 --requests 1", status=2).err


def test_a_service_gets_text_as_text(tokenpace):
    text = 'a", "limit": 9, "b": "{embedding} & é'
    (tokenpace.folder / "q.jsonl").write_text(json.dumps({"prompt": text}))
    with posted_to(lambda *_: response(200, {"hits": []})) as (address, seen):
        (tokenpace.folder / "tokenpace.toml").write_text(
            f'[targets.db]\nurl = "{address}/find?q={{text}}"\napi = "http"\noutput = "/hits"\n'
            """body = '{"text": {text}, "vector": {embedding}}'\n"""
        )
        assert "--dimensions" in tokenpace("bench db", status=2).err
        tokenpace("bench db --prompts q.jsonl --dimensions 8 --requests 1")
    path, request = seen[-1]
    assert urllib.parse.parse_qs(path.partition("?")[2]) == {"q": [text]}
    assert (request["text"], math.hypot(*request["vector"])) == (text, pytest.approx(1))
