"""The providers' own SDKs hold sessions with the simulator, and their types take its events."""

import asyncio
import base64
import json
import ssl

import openai
import pydantic
import pytest
import websockets
from google import genai
from google.genai import types as gemini
from openai.types.realtime import RealtimeServerEvent
from openai.types.responses import ResponsesServerEvent
from websockets.sync.client import connect

from scripts.harness import json_lines, self_signed, simulator

MODEL = "sim/fast"
# Its answer, "The naïve model.", has 16 characters: 20 ms of silence and 960 ms of tone.
QUICK = ["--base-delay", "1ms", "--tpot", "0.1ms", "--sentence-tokens", "4"]
QUICK += ["--speech-speed", "1000", "--leading-silence", "20ms"]
LOUD = b"\x00\x10\x00\xf0"
REALTIME_EVENT = pydantic.TypeAdapter(RealtimeServerEvent)


@pytest.fixture(scope="module")
def url():
    with simulator(*QUICK) as address:
        yield address


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="k")


def until(session, last, types=REALTIME_EVENT):
    """The events up to one of that type, by type."""
    events = {}
    while last not in events:
        event = types.validate_json(session.recv_bytes(), strict=True)
        assert last == "error" or event.type != "error", event
        events.setdefault(event.type, []).append(event)
    return events


def speak(session, sound):
    session.input_audio_buffer.append(audio=base64.b64encode(sound).decode())


def sound_in(events):
    return b"".join(base64.b64decode(each.delta) for each in events["response.output_audio.delta"])


def update(session, **audio):
    session.session.update(session={"type": "realtime", "audio": audio})
    return until(session, "session.updated")["session.updated"][0].session


@pytest.mark.parametrize(
    ("detection", "wait_ms"),
    [
        ({"type": "server_vad", "silence_duration_ms": 250}, 250),
        ({"type": "semantic_vad", "eagerness": "high"}, 100),
    ],
)
def test_a_spoken_turn_ends_after_its_silence(tmp_path, detection, wait_ms):
    log = tmp_path / "sent.jsonl"
    with (
        simulator(*QUICK, "--send-log", log) as url,
        client(url).realtime.connect(model=MODEL) as session,
    ):
        update(session, input={"turn_detection": detection, "transcription": {"model": "any"}})
        speak(session, bytes(48 * 400) + LOUD * 12 * 300)
        started = "input_audio_buffer.speech_started"
        assert until(session, started)[started][0].audio_start_ms == 400 - 300
        speak(session, bytes(48 * 1000))
        events = until(session, "response.done")
    assert events["input_audio_buffer.speech_stopped"][0].audio_end_ms == 700 + wait_ms
    assert events["conversation.item.input_audio_transcription.completed"][0].transcript
    assert events["response.output_audio_transcript.done"][0].transcript == "The naïve model."
    assert len(sound_in(events)) == 48 * 980
    response = events["response.done"][0].response
    assert (response.status, response.usage.output_tokens) == ("completed", 4 + 10)
    assert response.usage.input_token_details.audio_tokens == -(-(600 + wait_ms) // 100)
    (sent,) = json_lines(log)
    assert sent["id"] == response.id
    assert sent["opened_ns"] < sent["speech_end_ns"] < 0
    assert sent["first_sound_ns"] == sent["audible_ns"] + 20e6


@pytest.mark.parametrize(("name", "silence"), [("audio/pcmu", 0xFF), ("audio/pcma", 0xD5)])
def test_a_turn_in_g711_that_the_client_commits(url, name, silence):
    with client(url).realtime.connect(model=MODEL) as session:
        coding = {"format": {"type": name}}
        agreed = update(session, input=coding | {"turn_detection": None}, output=coding)
        assert (agreed.audio.input.turn_detection, agreed.audio.output.format.type) == (None, name)
        session.input_audio_buffer.commit()
        assert until(session, "error")["error"][0].error.code == "input_audio_buffer_commit_empty"
        speak(session, b"\x20\xa0" * 4 * 300 + bytes([silence]) * 8 * 700)
        session.input_audio_buffer.commit()
        session.response.create()
        events = until(session, "response.done")
    assert "input_audio_buffer.speech_started" not in events
    assert events["response.done"][0].response.usage.input_token_details.audio_tokens == 10
    sound = sound_in(events)
    assert (len(sound), len(sound.lstrip(bytes([silence])))) == (8 * 980, 8 * 960)


def test_text_turns_and_the_cap(url):
    content = [{"type": "input_text", "text": "Answer in 6 words."}]
    with client(url).realtime.connect(model=MODEL) as session:
        session.conversation.item.create(
            item={"type": "message", "role": "user", "content": content}
        )
        session.response.create(response={"output_modalities": ["text"]})
        deltas = until(session, "response.done")["response.output_text.delta"]
        assert "".join(each.delta for each in deltas) == "The naïve model. The naïve model."
        session.response.create(response={"max_output_tokens": 3})
        response = until(session, "response.done")["response.done"][0].response
    assert (response.status, response.usage.output_tokens) == ("incomplete", 3)
    assert response.usage.input_tokens == (4 + 5) + (4 + 8)


def test_speech_interrupts_an_answer():
    with (
        simulator("--base-delay", "1m") as url,
        client(url).realtime.connect(model=MODEL) as session,
    ):
        session.response.create()
        speak(session, LOUD * 12 * 100)
        response = until(session, "response.done")["response.done"][0].response
    assert (response.status, response.status_details.reason) == ("cancelled", "turn_detected")


def test_the_older_event_names():
    with (
        simulator(*QUICK, "--beta-events") as url,
        connect(f"ws{url[4:]}/v1/realtime") as socket,
    ):
        assert json.loads(socket.recv())["session"]["input_audio_format"] == "pcm16"
        socket.send('{"type":"response.create"}')
        names = []
        while "response.done" not in names:
            names.append(json.loads(socket.recv())["type"])
    assert {"response.audio.delta", "response.audio_transcript.delta"} < set(names)
    assert not any("output_audio" in name for name in names)


def test_faults_refuse_the_upgrade_or_strike_a_turn():
    with (
        simulator("--fault", "busy") as url,
        pytest.raises(websockets.InvalidStatus, match="429"),
        connect(f"ws{url[4:]}/v1/realtime"),
    ):
        pass
    with (
        simulator(*QUICK, "--fault", "error-midway", "--fault", "split") as url,
        client(url).realtime.connect(model=MODEL) as session,
    ):
        session.response.create()
        events = until(session, "response.done")
        assert events["response.done"][0].response.status == "failed"
        assert len(sound_in(events)) == 48 * 500
    for fault, ending in ("truncate", "1000"), ("reset", "no close frame"):
        with (
            simulator(*QUICK, "--fault", fault) as url,
            client(url).realtime.connect(model=MODEL) as session,
        ):
            session.response.create()
            with pytest.raises(websockets.ConnectionClosed, match=ending):
                until(session, "response.done")


def test_responses_continue_within_a_connection(url):
    types = pydantic.TypeAdapter(ResponsesServerEvent)
    ask = {"model": MODEL, "input": "Answer in 6 words.", "store": False}

    def completed(session):
        return until(session, "response.completed", types)["response.completed"][0]

    with client(url).responses.connect() as session:
        session.response.create(**ask)
        first = completed(session).response
        for _ in range(2):
            session.response.create(**ask, previous_response_id=first.id, stream_id="side")
        second, third = completed(session), completed(session)
    assert (second.stream_id, second.response.output_text) == ("side", first.output_text)
    assert second.response.id != third.response.id
    assert (first.usage.input_tokens, second.response.usage.input_tokens) == (9, 9 + (4 + 8) + 9)
    with client(url).responses.connect() as session:
        session.response.create(**ask, previous_response_id=first.id)
        error = until(session, "error", types)["error"][0].error
    assert error.code == "previous_response_not_found"


def test_geminis_client_speaks_and_writes(tmp_path):
    certificate, key = self_signed(tmp_path)  # it speaks only wss
    trust = {"ssl": ssl.create_default_context(cafile=certificate)}
    config = {
        "response_modalities": ["AUDIO"],
        "output_audio_transcription": {},
        "realtime_input_config": {"automatic_activity_detection": {"silence_duration_ms": 200}},
    }

    async def converse(url):
        options = gemini.HttpOptions(base_url=url, async_client_args=trust)
        sdk = genai.Client(api_key="made-up-key", vertexai=False, http_options=options)
        async with sdk.aio.live.connect(model=MODEL, config=config) as session:
            sound = gemini.Blob(data=LOUD * 8 * 300 + bytes(32 * 200), mime_type="audio/pcm")
            await session.send_realtime_input(audio=sound)
            spoken = [each async for each in session.receive()]
            await session.send_client_content(turns={"role": "user", "parts": [{"text": "Hi"}]})
            return spoken, [each async for each in session.receive()]

    with simulator(*QUICK, "--tls-cert", certificate, "--tls-key", key) as url:
        turns = asyncio.run(asyncio.wait_for(converse(url), 60))
    for turn in turns:
        assert turn[0].server_content.output_transcription.text == "The naïve model."
        assert sum(len(each.data or b"") for each in turn) == 48 * 980
        assert turn[-1].usage_metadata.response_token_count == 10
    assert [turn[-1].usage_metadata.prompt_token_count for turn in turns] == [9, 9 + 8 + 5]
