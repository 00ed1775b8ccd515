"""A realtime voice server that shares no code with tokenpace.

It builds each event from the official SDKs' types, and checks each that it gets against them.
"""

import array
import base64
import contextlib
import json
import math
import threading
import time
import wave
from dataclasses import dataclass, field
from http import HTTPStatus

import pydantic
from google.genai import types as genai
from openai.types import realtime as current
from openai.types.beta import realtime as beta
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

LEAD_MS, SOUND_MS = 40, 160


def tone(ms, rate, loud=True):
    step = 2 * math.pi * 400 / rate
    samples = (int(8000 * math.cos(step * i)) * loud for i in range(ms * rate // 1000))
    return array.array("h", samples).tobytes()


def record_speech(path, *lengths_ms, rate=16000):
    """A WAV file of sound and silence by turns."""
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(b"".join(tone(ms, rate, i % 2 == 0) for i, ms in enumerate(lengths_ms)))


def refuse_unknown_fields(value):
    if isinstance(value, pydantic.BaseModel):
        assert not value.model_extra, value.model_extra
        value = list(value.__dict__.values())
    for item in value if isinstance(value, list) else ():
        refuse_unknown_fields(item)


class Session:
    """Detects the end of a turn by counting samples, and answers after a delay."""

    rate, mu_law = 24000, False

    def __init__(self, server, socket):
        self.server, self.socket = server, socket
        self.request = socket.request
        self.setup = self.ready_at = self.reply = None
        self.silence_ms, self.detects = 200, server.detects
        self.heard_ms, self.loud_until_ms, self.speaking = 0, 0, False
        self.chunks, self.texts, self.replies = [], [], 0

    def hear(self, sound):
        samples = sound if self.mu_law else array.array("h", sound)
        loud = [(s & 0x7F) < 0x40 if self.mu_law else abs(s) > 1000 for s in samples]
        self.heard_ms += 1000 * len(samples) / self.rate
        self.chunks.append((time.monotonic(), self.heard_ms))
        if sum(loud) * 4 > len(loud):
            self.loud_until_ms = self.heard_ms
            if self.detects and not self.speaking:
                self.speaking = True
                self.speech_started()
                self.interrupt()
        elif self.speaking and self.heard_ms - self.loud_until_ms > self.silence_ms - 0.01:
            self.speaking, self.detects = False, self.server.listens_again
            self.speech_stopped()
            self.respond()
        self.server.on_chunk(self)

    def interrupt(self):
        if self.reply:
            thread, interrupted = self.reply
            interrupted.set()
            thread.join()

    def respond(self):
        def run():
            with contextlib.suppress(ConnectionClosed):
                self.answer(f"resp_{self.replies}", interrupted)

        self.replies += 1
        interrupted = threading.Event()
        self.reply = threading.Thread(target=run), interrupted
        self.reply[0].start()

    def sounds(self):
        if self.mu_law:
            return [b"\xff" * 8 * LEAD_MS, b"\xa0\x20" * 4 * SOUND_MS]
        return [tone(LEAD_MS, 24000, False), tone(SOUND_MS, 24000, self.server.reply != "silent")]


class OpenAiSession(Session):
    def __init__(self, server, socket):
        super().__init__(server, socket)
        self.older = server.api == "beta"
        self.types = beta if self.older else current
        session = {"type": "realtime", "output_modalities": ["audio"]}
        if self.older:
            session = {"modalities": ["audio", "text"], "input_audio_format": "pcm16"}
        self.send("session.created", session=session | {"model": "gpt-realtime"})

    def send(self, kind, **fields):
        adapter = self.server.adapter(self.types.RealtimeServerEvent)
        event = adapter.validate_python({"type": kind, "event_id": "event_1", **fields})
        refuse_unknown_fields(event)
        self.socket.send(event.model_dump_json(exclude_unset=True))

    def receive(self, text):
        event = self.server.adapter(self.types.RealtimeClientEvent).validate_json(text)
        refuse_unknown_fields(event)
        if event.type == "session.update":
            self.update(json.loads(text)["session"])
        elif event.type == "input_audio_buffer.append":
            self.hear(base64.b64decode(event.audio, validate=True))
        elif event.type == "conversation.item.create":
            self.texts.append(event.item.content[0].text)
        elif event.type == "response.create":
            self.respond()
        else:
            assert event.type == "input_audio_buffer.commit"
            self.send("input_audio_buffer.committed", item_id="item_1")

    def update(self, session):
        self.setup = session
        if self.server.reply == "refused":
            self.send("error", error={"type": "invalid_request_error", "message": "No such voice."})
            return
        settings = session if self.older else session["audio"]["input"]
        if settings.get("format") == {"type": "audio/pcmu"}:
            self.rate, self.mu_law = 8000, True
        if (detection := settings["turn_detection"]) is None:
            self.detects = False
        elif detection["type"] == "server_vad":
            self.silence_ms = detection.get("silence_duration_ms", self.silence_ms)
            session = json.loads(json.dumps(session))
            settings = session if self.older else session["audio"]["input"]
            settings["turn_detection"]["silence_duration_ms"] = self.silence_ms
        self.ready_at = time.monotonic()
        self.send("session.updated", session=session)

    def speech_started(self):
        at = round(self.heard_ms)
        self.send("input_audio_buffer.speech_started", audio_start_ms=at, item_id="item_1")

    def speech_stopped(self):
        at = round(self.heard_ms)
        self.send("input_audio_buffer.speech_stopped", audio_end_ms=at, item_id="item_1")

    def answer(self, name, interrupted):
        self.send("response.created", response={"id": name, "status": "in_progress"})
        place = {"response_id": name, "item_id": "item_2", "output_index": 0, "content_index": 0}
        audio = "response.audio" if self.older else "response.output_audio"
        ending = {"status": "completed"}
        if interrupted.wait(self.server.delay_ms / 1000):
            ending = {"status": "cancelled", "status_details": {"reason": "turn_detected"}}
        else:
            self.send(f"{audio}_transcript.delta", delta="Hello.", **place)
            for sound in self.sounds():
                self.send(f"{audio}.delta", delta=base64.b64encode(sound).decode(), **place)
        if self.server.reply == "failed":
            ending = {"status": "failed", "status_details": {"error": {"type": "server_error"}}}
        usage = {
            "input_tokens": 30,
            "output_tokens": 10,
            "input_token_details": {"audio_tokens": 10, "text_tokens": 20, "cached_tokens": 0},
            "output_token_details": {"audio_tokens": 6, "text_tokens": 4},
        }
        self.send("response.done", response={"id": name, "usage": usage, **ending})


class GeminiSession(Session):
    rate = 16000

    def send(self, **fields):
        message = genai.LiveServerMessage(**fields)
        self.socket.send(message.model_dump_json(by_alias=True, exclude_none=True).encode())

    def receive(self, text):
        fields = json.loads(text)
        # The SDK sends this member of a setup, and has a type for it, but not in LiveClientSetup.
        settings = fields.get("setup", {}).pop("realtimeInputConfig", {})
        genai.RealtimeInputConfig.model_validate(settings)
        message = genai.LiveClientMessage.model_validate_json(json.dumps(fields))
        if sent := message.realtime_input:
            if sent.audio:
                assert sent.audio.mime_type == "audio/pcm;rate=16000"
                self.hear(sent.audio.data)
            if sent.activity_end:
                self.respond()
        elif content := message.client_content:
            self.texts.append(content.turns[0].parts[0].text)
            self.respond()
        elif self.server.reply == "refused":
            self.socket.close(1007, "No such voice.")
        else:
            self.setup = fields["setup"]
            detection = settings.get("automaticActivityDetection", {})
            self.detects = self.detects and not detection.get("disabled")
            self.silence_ms = detection.get("silenceDurationMs", self.silence_ms)
            self.ready_at = time.monotonic()
            self.send(setup_complete={})

    def speech_started(self):
        pass

    def speech_stopped(self):
        pass

    def answer(self, _name, interrupted):
        if interrupted.wait(self.server.delay_ms / 1000):
            self.send(server_content={"interrupted": True})
        else:
            for sound in self.sounds():
                part = genai.Part.from_bytes(data=sound, mime_type="audio/pcm;rate=24000")
                self.send(server_content={"model_turn": {"parts": [part]}})
            self.send(server_content={"generation_complete": True})
        if self.server.reply == "failed":
            self.socket.close(1011, "Internal error.")
        self.send(
            server_content={"turn_complete": True},
            usage_metadata={
                "prompt_token_count": 30,
                "response_token_count": 10,
                "prompt_tokens_details": [{"modality": "AUDIO", "token_count": 10}],
                "response_tokens_details": [{"modality": "AUDIO", "token_count": 6}],
            },
        )


@dataclass
class VoiceServer:
    api: str = "openai"  # or beta, or gemini
    delay_ms: int = 100
    detects: bool = True
    listens_again: bool = True
    reply: str = "sound"  # or silent, failed, or refused for the whole session
    key: str | None = None
    tls: object = None
    on_chunk: object = lambda _session: None
    sessions: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    adapters: dict = field(default_factory=dict)

    def adapter(self, kind):
        return self.adapters.get(id(kind)) or self.adapters.setdefault(
            id(kind), pydantic.TypeAdapter(kind)
        )

    def check(self, socket, request):
        if "Upgrade" not in request.headers:
            return socket.respond(HTTPStatus.NOT_FOUND, "")
        if self.key and self.key not in str(request.headers):
            return socket.respond(HTTPStatus.UNAUTHORIZED, "Incorrect API key.")
        return None

    def handle(self, socket):
        try:
            session = (GeminiSession if self.api == "gemini" else OpenAiSession)(self, socket)
            self.sessions.append(session)
            for message in socket:
                session.receive(message)
        except ConnectionClosed:
            pass
        except (AssertionError, ValueError) as fault:
            self.faults.append(fault)

    def __enter__(self):
        self.server = serve(self.handle, "127.0.0.1", 0, process_request=self.check, ssl=self.tls)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.address = f"127.0.0.1:{self.server.socket.getsockname()[1]}"
        self.target = f"{'wss' if self.tls else 'ws'}://{self.address}/v1/realtime"
        if self.api == "gemini":
            self.target = f"ws://{self.address} --api gemini-live --model gemini-live"
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        assert not self.faults, self.faults
