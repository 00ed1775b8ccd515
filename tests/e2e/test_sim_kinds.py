"""OpenAI's SDK reads the simulator's embeddings, speech and transcripts."""

import array
import base64
import http.client
import io
import json
import math
import struct
import urllib.error
import urllib.request
import wave

import openai
import pytest
from openai.types import audio

from scripts.harness import json_lines, simulator

MODEL = "sim/fast"
QUICK = ["--base-delay", "1ms", "--tpot", "0.1ms", "--speech-speed", "1000", "--jitter", "0"]
SAY = {"model": MODEL, "voice": "alloy", "input": "Naïve talk"}  # ten characters: 600 ms


@pytest.fixture(scope="module")
def url():
    with simulator(*QUICK, "--leading-silence", "150ms", "--sentence-tokens", "4") as address:
        yield address


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def client(url):
    return openai.OpenAI(
        base_url=f"{url}/v1", api_key="k", max_retries=0, _strict_response_validation=True
    )


@pytest.fixture
def gpt(url):
    with client(url) as sdk:
        yield sdk


def post(url, **body):
    with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
        return json.load(reply)


def wav(seconds):
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, 16_000, 0, "NONE", ""))
        out.writeframes(b"\x00\x10\x00\xf0" * 8_000 * seconds)
    return ("speech.wav", file.getvalue())


def test_text_has_sentences_of_the_length_that_was_set(gpt):
    messages = [{"role": "user", "content": "Answer in 6 words."}]
    text = gpt.chat.completions.create(model=MODEL, messages=messages).choices[0].message.content
    assert text == " The naïve model. The naïve model."


def test_embeddings_are_the_same_unit_vectors_in_both_encodings(gpt):
    texts = ["one two", "three", "one two"]
    floats = gpt.embeddings.create(model=MODEL, input=texts, encoding_format="float", dimensions=8)
    one, other, again = (each.embedding for each in floats.data)
    assert one == again != other
    assert (len(one), math.hypot(*one)) == (8, pytest.approx(1))
    assert floats.usage.prompt_tokens == 5
    # Left to itself the SDK asks for base64, which its own strict validation would refuse.
    with openai.OpenAI(base_url=gpt.base_url, api_key="k") as usual:
        packed = usual.embeddings.create(model=MODEL, input="one two", dimensions=8)
        assert packed.data[0].embedding == pytest.approx(one)
        assert usual.embeddings.create(model=MODEL, input=[[1, 2], [3]]).usage.prompt_tokens == 3


def test_rerank_has_both_shapes_and_search_finds_passages(url):
    passages = post(f"{url}/search", query="why", limit=3)["passages"]
    assert len(set(passages)) == 3
    assert not set(passages) & set(post(f"{url}/search", query="how")["passages"])
    reply = post(f"{url}/v1/rerank", query="why not", documents=passages, top_n=2)
    assert reply["usage"]["total_tokens"] == 3 * (64 + 2)
    tei = post(f"{url}/rerank", query="why not", texts=passages)
    assert tei == sorted(tei, key=lambda each: -each["score"])
    assert [tuple(each.values()) for each in reply["results"]] == [
        (each["index"], each["score"]) for each in tei[:2]
    ]


def test_speech_is_the_same_sound_whole_streamed_and_in_events(gpt):
    pcm = gpt.audio.speech.create(**SAY, response_format="pcm").content
    samples = array.array("h", pcm)
    assert len(samples) == 24 * (150 + 600)
    assert next(index for index, sample in enumerate(samples) if sample) == 24 * 150

    streaming = gpt.audio.speech.with_streaming_response
    with streaming.create(**SAY, response_format="wav") as reply:
        assert reply.request_id.startswith("chatcmpl-sim-")
        with wave.open(io.BytesIO(b"".join(reply.iter_bytes()))) as file:
            assert (file.getframerate(), file.readframes(10**6)) == (24_000, pcm)
    with streaming.create(**SAY, response_format="pcm", stream_format="sse") as reply:
        *deltas, done = (json.loads(line[5:]) for line in reply.iter_lines() if "{" in line)
    assert b"".join(base64.b64decode(each["audio"]) for each in deltas) == pcm
    assert done["usage"] == {"input_tokens": 2, "output_tokens": 8, "total_tokens": 10}


@pytest.mark.parametrize(("kind", "start"), [(openai.omit, b"\xff"), ("opus", b"OggS")])
def test_compressed_speech_is_a_real_file_of_about_that_length(gpt, kind, start):
    sound = gpt.audio.speech.create(**SAY, response_format=kind).content
    assert sound.startswith(start)
    heard = gpt.audio.transcriptions.create(
        model=MODEL, file=("sound", sound), response_format="verbose_json"
    )
    assert heard.duration == pytest.approx(0.75, abs=0.1)


def test_a_transcript_is_the_same_whole_as_text_and_streamed(gpt):
    transcribe = gpt.audio.transcriptions.create
    whole = transcribe(model=MODEL, file=wav(2))
    assert whole.text == "The naïve model. The naïve"
    assert (whole.usage.input_tokens, whole.usage.output_tokens) == (20, 6)
    assert transcribe(model=MODEL, file=wav(2), response_format="text") == whole.text + "\n"
    *deltas, done = transcribe(model=MODEL, file=wav(2), stream=True)
    assert isinstance(done, audio.TranscriptionTextDoneEvent)
    assert "".join(each.delta for each in deltas) == done.text == whole.text
    with pytest.raises(openai.BadRequestError, match="must be audio"):
        transcribe(model=MODEL, file=("a.wav", b"words"))


def test_an_image_counts_by_its_size_in_every_api(url):
    png = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 280, 57)).decode()
    link = f"data:image/png;base64,{png}"
    source = {"type": "base64", "data": png}
    counts = [
        post(f"{url}/tokenize", messages=[{"content": [{"image_url": {"url": link}}]}]),
        post(f"{url}/v1/responses/input_tokens", input=[{"content": [{"image_url": link}]}]),
        post(
            f"{url}/v1/messages/count_tokens",
            messages=[{"content": [{"type": "image", "source": source}]}],
        ),
        post(
            f"{url}/v1beta/models/m:countTokens",
            contents=[{"parts": [{"inlineData": {"mimeType": "image/png", "data": png}}]}],
        ),
        post(f"{url}/tokenize", messages=[{"images": [png]}]),
    ]
    assert [list(each.values()) for each in counts] == [[4 + 10 * 3]] * 5


def test_the_log_has_the_first_sound_of_speech_that_runs_dry(tmp_path):
    log = tmp_path / "sent.jsonl"
    slow = "--leading-silence 25ms --audio-chunk 10ms --speech-speed 0.5 --sound-per-char 1ms"
    words = [
        "--jitter",
        "0",
        "--base-delay",
        "1ms",
        *slow.split(),
        "--wait-per-char",
        "3ms",
        "--send-log",
        log,
    ]
    with simulator(*words) as url, client(url) as sdk:
        sdk.audio.speech.create(**SAY, response_format="pcm")
    (sent,) = json_lines(log)
    first, second, third, *rest = sent["tokens_ns"]
    assert len(rest) == 10
    assert first >= 31e6
    assert third >= 71e6
    assert (sent["audible_ns"], sent["silence_ns"]) == (third, 25e6)
    assert sent["first_sound_ns"] == max(first + 25e6, second + 15e6, third + 5e6)


def test_faults_of_sound():
    with simulator(*QUICK, "--fault", "silent-audio") as url, client(url) as sdk:
        assert sdk.audio.speech.create(**SAY, response_format="pcm").content == bytes(48 * 600)
    with simulator(*QUICK, "--fault", "wrong-audio-format") as url, client(url) as sdk:
        reply = sdk.audio.speech.create(**SAY, response_format="pcm").response
        assert (reply.headers["content-type"], reply.content[:1]) == ("audio/mpeg", b"\xff")
    with (
        simulator(*QUICK, "--fault", "error-midway") as url,
        pytest.raises(http.client.IncompleteRead),
    ):
        post(f"{url}/v1/audio/speech", **SAY, response_format="pcm")


def test_every_kind_shares_the_quota():
    with simulator(*QUICK, "--rpm", "2") as url:
        post(f"{url}/search", query="why")
        post(f"{url}/v1/embeddings", input="why")
        with pytest.raises(urllib.error.HTTPError, match="429") as refused:
            post(f"{url}/v1/audio/speech", **SAY)
        refused.value.close()
