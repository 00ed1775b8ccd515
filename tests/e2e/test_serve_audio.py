"""Speech, transcription, reranking and other calls that generate no text, through the gateway."""

import http.client
import io
import json
import threading
import time
import wave

import openai
import pytest
from call_servers import wav
from gateways import HI, closing, route
from provider import form

from scripts.harness import simulator

SPEECH, TRANSCRIPTIONS = "/v1/audio/speech", "/v1/audio/transcriptions"
SAY = {"model": "m", "input": "hi", "response_format": "pcm"}
TONE = (b"\x00\x20" * 24 + b"\x00\xe0" * 24) * 50  # 100 ms
TRACE = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
AUDIO_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: audio/pcm\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
KINDS = """
[targets.tts]
url = "{url}"
api = "openai-speech"
model = "m"
price = {{ per_million_characters = 15 }}
[targets.stt]
url = "{url}"
api = "openai-transcriptions"
model = "m"
price = {{ per_audio_minute = 0.006 }}
[targets.rank]
url = "{url}"
api = "rerank"
"""


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def recording():
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 24_000, 0, "NONE", ""))
        sound.writeframes(TONE * 10)
    return "hello.wav", file.getvalue()


def sdk(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="made-up", max_retries=0)


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def url():
    flags = "--base-delay 1ms --tpot 0.1ms --model m --leading-silence 200ms --speech-speed 1000"
    with simulator(*flags.split()) as address:
        yield address


def test_the_sdks_speech_passes_unchanged_and_is_timed_to_its_first_sound(serve, url):
    gateway = serve(config=KINDS.format(url=url))
    say = {"voice": "alloy", "input": "Good morning"}
    with sdk(gateway.url) as client, sdk(url) as straight:
        for coding in (openai.omit, "wav", "pcm"):
            sent = straight.audio.speech.create(model="m", response_format=coding, **say).content
            got = client.audio.speech.create(model="tts", response_format=coding, **say).content
            assert got == sent
        streaming = client.audio.speech.with_streaming_response
        with streaming.create(model="tts", stream_format="sse", **say) as reply:
            assert any("speech.audio.done" in line for line in list(reply.iter_lines()))
        assert client.audio.speech.create(model="tts", response_format="flac", **say).content
    assert gateway.metric("tokenpace_stall_seconds_count", gen_ai_operation_name="speech") == 4
    *timed, flac = gateway.stop()
    for record in timed:
        assert (record["api"], record["status"], record["untimed"]) == ("openai-speech", "ok", None)
        # An MP3 encoder adds some silence at each end.
        assert 195 <= record["leading_silence_ms"] <= 260
        assert 920 <= record["output_audio_ms"] <= 1_020
        assert record["ttfo_ms"] >= record["ttft_ms"] + record["leading_silence_ms"] - 0.01
        assert (record["input_characters"], record["cost_usd"]) == (12, pytest.approx(0.00018))
    assert (flac["untimed"], flac["ttfo_ms"], flac["stall_ms"]) == (True, None, None)
    assert flac["status"] == "ok"
    assert flac["ttft_ms"] <= flac["total_ms"]


def test_the_sdks_transcriptions_are_routed_by_their_form_and_priced_by_length(serve, url):
    gateway = serve(config=KINDS.format(url=url))
    with sdk(gateway.url) as client:
        transcribe = client.audio.transcriptions.create
        text = transcribe(model="stt", file=recording()).text
        assert transcribe(model="stt", file=recording(), response_format="text").strip() == text
        *deltas, done = transcribe(model="stt", file=recording(), stream=True)
        assert "".join(each.delta for each in deltas) == done.text == text
    records = gateway.stop()
    assert len(records) == 3
    for record in records:
        assert (record["api"], record["target"]) == ("openai-transcriptions", "stt")
        assert (record["input_audio_ms"], record["cost_usd"]) == (1_000, pytest.approx(0.0001))
        assert record["ttft_ms"] <= record["ttfo_ms"] == record["total_ms"]


def test_a_translation_keeps_its_path_and_its_recording(serve, upstream):
    server = upstream(closing(200, {"text": "hello"}))
    gateway = serve(f"{server.address} --api openai-transcriptions --model whisper")
    with sdk(gateway.url) as client:
        files = {"files": [("file", recording())], "body": {"model": "any"}, "cast_to": object}
        options = {"headers": {"Content-Type": "multipart/form-data"}}
        assert client.post("/audio/translations", options=options, **files) == {"text": "hello"}
    [(head, body)] = server.seen
    assert head.split()[1] == "/v1/audio/translations"
    assert b'name="model"\r\n\r\nwhisper\r\n' in body
    assert recording()[1] in body
    assert [(r["api"], r["input_audio_ms"]) for r in gateway.stop()] == [
        ("openai-transcriptions", 1_000)
    ]


def test_each_shape_of_reranking_is_recorded(serve, url):
    gateway = serve(url, KINDS.format(url=url) + '[routes.rank]\ntargets = ["rank"]')
    ask = {"model": "rank", "query": "q", "documents": ["a", "b", "c"], "top_n": 1}
    for path in ("/v1/rerank", "/v2/rerank"):
        assert len(gateway.send(ask, path).json["results"]) == 1
    assert len(gateway.send({"query": "q", "texts": ["a", "b", "c"]}, "/rerank").json) == 3
    found = [(r["api"], r["target"], r["status"], r["batch_size"]) for r in gateway.stop()]
    assert found == [("rerank", "rank", "ok", 3)] * 3


def test_a_turn_whose_speech_is_late_fails_its_task_budget(serve, upstream, tokenpace):
    def script(head, _):
        if SPEECH not in head:
            return None
        time.sleep(0.3)
        return AUDIO_HEAD + chunk(TONE) + END

    gateway = serve(upstream(script).address)

    def turn(number):
        trace = {"traceparent": f"00-{number + 1:032x}-{'b' * 16}-01"}
        gateway.chat(headers=trace)
        gateway.send(SAY, SPEECH, trace)

    callers = [threading.Thread(target=turn, args=(number,)) for number in range(10)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert len({record["task"] for record in gateway.stop()}) == 10
    results = tokenpace("report last --budget task=250ms --json", status=1).json["results"]
    [tasks] = [each for each in results if each["conditions"]["target"] == "(tasks)"]
    assert tasks["verdict"] == "fail"


def test_silent_speech_fails_its_call_and_its_task(serve, upstream, tokenpace):
    silence = wav(bytes(16_000))
    server = upstream(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(silence), silence))
    gateway = serve(config=route([server]))
    for number, text in enumerate(["Hello."] * 2 + ["..."]):
        trace = {"traceparent": f"00-{1 + number // 2:032x}-{1 + number:016x}-01"}
        body = {"model": "m", "input": text, "response_format": "wav"}
        assert (
            gateway.send(body, "/v1/audio/speech", trace | {"Connection": "close"}).body == silence
        )
    outcomes = [(each["status"], bool(each.get("untimed"))) for each in gateway.stop()]
    assert outcomes == [("empty", False), ("empty", False), ("ok", True)]
    results = tokenpace("report last --json").json["results"]
    assert all(each["task_ms"]["n"] == 0 for each in results if each.get("task_ms"))


def test_sound_is_passed_on_as_it_comes_and_a_break_is_seen(serve, upstream):
    heard = threading.Event()
    first, second = upstream([AUDIO_HEAD + chunk(TONE[:3]), heard, chunk(TONE[3:])]), upstream()
    gateway = serve(config=route([first, second]))
    link = gateway.open(SAY, SPEECH)
    reply = link.getresponse()
    assert reply.read(3) == TONE[:3]
    heard.set()
    with pytest.raises(http.client.IncompleteRead):
        reply.read()
    link.close()
    assert second.seen == []
    assert [record["status"] for record in gateway.stop()] == ["truncated"]


def test_a_chat_route_serves_other_models_at_its_first_target_outside_its_budget(serve, upstream):
    first, second = upstream(AUDIO_HEAD + chunk(TONE) + END), upstream()
    price = "price = { input = 1, output = 1, per_million_characters = 15 }"
    config = route([first, second], 'budget = "ttft=1ms"', a=price)
    gateway = serve(config=config.replace("routes.m", "routes.default"))
    for _ in range(8):
        assert gateway.send(SAY | {"model": "tts-1"}, SPEECH).body == TONE
    assert (first.body["model"], second.seen) == ("tts-1", [])
    assert gateway.metric("tokenpace_budget_requests_total") == 0
    assert {(record["model"], record["cost_usd"]) for record in gateway.stop()} == {("tts-1", None)}


def test_bodies_and_replies_of_other_shapes_still_pass(serve, upstream):
    server = upstream(closing(200, {"audio_data": "AAAA"}))
    gateway = serve(config=route([server]))
    for body, headers in (form(file="RIFF", model="whisper-1"), form(file="RIFF"), (b"RIFF", {})):
        assert gateway.send(body, TRANSCRIPTIONS, headers).json == {"audio_data": "AAAA"}
        assert server.seen[-1][1] == body
    assert gateway.send({"input": "hi"}, SPEECH).json == {"audio_data": "AAAA"}
    assert gateway.send(SAY | {"model": "unknown"}, SPEECH).status == 404
    *_, speech, _ = records = gateway.stop()
    assert [record["status"] for record in records] == ["ok"] * 4 + ["http_error"]
    assert (speech["untimed"], speech["ttfo_ms"]) == (True, None)


@pytest.mark.parametrize(
    ("path", "body", "reply"),
    [
        ("/api/embed", {"input": ["a", "b"]}, {"embeddings": [[1], [2]], "prompt_eval_count": 7}),
        ("/v2/embed", {"texts": ["a", "b"]}, {"meta": {"billed_units": {"input_tokens": 7}}}),
    ],
)
def test_other_apis_embeddings_are_recorded_as_embeddings(serve, upstream, path, body, reply):
    server = upstream(closing(200, reply))
    gateway = serve(server.address)
    assert gateway.send({"model": "m", **body}, path).json == reply
    assert server.seen[0][0].split()[1] == path
    [record] = gateway.stop()
    assert (record["api"], record["status"]) == ("openai-embeddings", "ok")
    assert (record["batch_size"], record["input_tokens"]) == (2, 7)


def test_a_keys_limits_and_ids_hold_for_audio(serve, upstream):
    server = upstream(closing(200, {"text": "hello"}))
    config = route([server]) + '[keys.web]\nkey_env = "WEB_KEY"\nrpm = 1\n'
    gateway = serve(config=config, env={"WEB_KEY": "the-web-key"})
    key = {"Authorization": "Bearer the-web-key"}

    def status(**parts):
        body, headers = form(file="RIFF", model="m", **parts)
        return gateway.send(body, TRANSCRIPTIONS, headers | key).status

    assert gateway.send(b"RIFF", TRANSCRIPTIONS, key).status == 400
    assert [status(file_id="file-of-another"), status(), status()] == [404, 200, 429]
    assert len(server.seen) == 1
    assert {record["tenant"] for record in gateway.stop()} == {"web"}


def test_a_call_that_cannot_be_timed_leaves_a_record_in_its_task(serve, upstream):
    server = upstream(lambda head, _: None if "/chat/" in head else closing(200, {"data": []}))
    gateway = serve(server.address)
    draw = {"model": "painter", "prompt": "a cat"}
    gateway.send(draw, "/v1/images/generations")
    gateway.send(draw, "/tokenize", TRACE)
    gateway.send(draw, "/v1/moderations", TRACE)
    gateway.send(draw, "/v1/images/generations", TRACE)
    gateway.send({"model": "m", "messages": HI, "modalities": ["text", "audio"]}, headers=TRACE)
    assert gateway.metric("tokenpace_passed_through_total") == 2
    records = gateway.stop()
    assert [(each["api"], each["untimed"], each["step"]) for each in records] == [
        ("http", None, 0),
        ("http", True, 1),
        ("openai-chat", True, 2),
    ]
    assert records[1]["ttfo_ms"] is None
    assert 0 < records[1]["total_ms"] <= records[1]["duration_ms"]


def test_a_span_of_speech_has_its_first_sound(serve, upstream):
    collector, server = upstream(closing(200, {})), upstream(AUDIO_HEAD + chunk(TONE) + END)
    gateway = serve(f"{server.address} --otlp http://{collector.address}")
    gateway.send(SAY, SPEECH, TRACE)
    [record] = gateway.stop()
    [span] = json.loads(collector.seen[0][1])["resourceSpans"][0]["scopeSpans"][0]["spans"]
    values = {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}
    assert (span["name"], values["gen_ai.operation.name"]) == ("speech m", "speech")
    assert values["tokenpace.ttfo_ms"] == pytest.approx(record["ttfo_ms"])
    assert values["tokenpace.output_audio_ms"] == 100
