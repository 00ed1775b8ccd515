"""Realtime voice as a target, against a server built on the official SDKs' types."""

import json
import signal
import ssl
import threading

import pytest
from voice_server import LEAD_MS, SOUND_MS, VoiceServer, record_speech

from scripts.harness import self_signed

SPEECH_MS, SILENCE_MS, DELAY_MS = 300, 200, 100
ONE = "--audio hello.wav --requests 1 --json"
PRICE = "--price input=1,output=2,audio_input=10,audio_output=20"
TURN_USD = (20 * 1 + 10 * 10 + 4 * 2 + 6 * 20) / 1e6
APIS = ["openai", "beta", "gemini"]


@pytest.fixture(autouse=True)
def _speech(tokenpace):
    record_speech(tokenpace.folder / "hello.wav", SPEECH_MS, 10_000)
    record_speech(tokenpace.folder / "pause.wav", 100, 500, 100)


def stages_of(record):
    stages = record["stages"]
    return {
        each["name"]: each for each in (json.loads(stages) if isinstance(stages, str) else stages)
    }


@pytest.mark.parametrize("api", APIS)
def test_the_wait_runs_from_the_end_of_speech_to_the_first_sound(tokenpace, api):
    with VoiceServer(api) as server:
        flags = f"--audio hello.wav --requests 2 --concurrency 2 --voice Kore {PRICE} --json"
        done = tokenpace(f"bench {server.target} {flags} --turn-silence 240ms --system Hush")
    assert all(word in json.dumps(server.sessions[-1].setup) for word in ("Kore", "Hush"))
    assert done.result["conditions"]["turn_silence_ms"] == 240
    for session in server.sessions:
        # No chunk leaves before a microphone would have had it.
        assert all(1000 * (at - session.ready_at) >= ms for at, ms in session.chunks)
        assert SPEECH_MS + 239 <= session.heard_ms < 10_000

    records = tokenpace.records()
    assert len(records) == 2
    for record in records:
        assert record["ttfo_ms"] >= 240 + DELAY_MS + LEAD_MS
        assert record["duration_ms"] - record["total_ms"] >= SPEECH_MS - 1
        assert record["leading_silence_ms"] == LEAD_MS
        assert record["output_audio_ms"] == LEAD_MS + SOUND_MS
        assert record["cost_usd"] == pytest.approx(TURN_USD)
        assert record["connect_ms"] > 0
        stages = stages_of(record)
        assert ("end of turn" in stages) == (api != "gemini")
        path = [stage.get("handoff_ms", stage["ms"]) for stage in stages.values()]
        assert sum(path) == pytest.approx(record["ttfo_ms"])


@pytest.mark.parametrize("api", APIS)
def test_a_turn_ended_by_hand_has_no_silence_to_wait_for(tokenpace, api):
    with VoiceServer(api) as server:
        tokenpace(f"bench {server.target} {ONE} --turn-detection manual")
    assert server.sessions[-1].heard_ms == pytest.approx(SPEECH_MS, abs=2)
    (record,) = tokenpace.records()
    assert list(stages_of(record)) == ["response", "leading silence"]
    assert record["ttfo_ms"] >= DELAY_MS + LEAD_MS


def test_a_named_target_has_its_own_detection_and_telephone_audio(tokenpace):
    telephone = {"format": {"type": "audio/pcmu"}}
    extra = json.dumps({"audio": {"input": telephone, "output": telephone}})
    with VoiceServer() as server:
        (tokenpace.folder / "tokenpace.toml").write_text(
            f'[targets.agent]\nurl = "{server.target}"\nturn_detection = "semantic"\n'
        )
        tokenpace(f"bench agent {ONE} --output-tokens 77 --extra-body", extra)
    session = server.sessions[-1]
    assert session.setup["audio"]["input"]["turn_detection"] == {"type": "semantic_vad"}
    assert session.setup["max_output_tokens"] == 77
    assert session.loud_until_ms == pytest.approx(SPEECH_MS, abs=2)
    assert tokenpace.records()[0]["output_audio_ms"] == LEAD_MS + SOUND_MS


@pytest.mark.parametrize("api", ["openai", "gemini"])
@pytest.mark.parametrize("delay_ms", [0, 600], ids=["heard", "interrupted"])
def test_an_answer_to_a_pause_does_not_shorten_the_wait(tokenpace, api, delay_ms):
    with VoiceServer(api, delay_ms=delay_ms) as server:
        done = tokenpace(f"bench {server.target} --audio pause.wav --requests 1 --json")
    assert "early_reply" in done.warnings
    (record,) = tokenpace.records()
    assert record["ttfo_ms"] >= SILENCE_MS + delay_ms + LEAD_MS
    assert record["output_tokens"] == 20
    assert stages_of(record)["early reply"]["background"]


@pytest.mark.parametrize(
    ("settings", "audio", "message"),
    [
        ({"detects": False}, "hello.wav", "--turn-detection manual"),
        ({"listens_again": False, "delay_ms": 0}, "pause.wav", "--turn-silence"),
    ],
)
def test_a_turn_that_is_never_ended_is_found_before_any_load(tokenpace, settings, audio, message):
    with VoiceServer(**settings) as server:
        flags = f"--audio {audio} --concurrency 5 --timeout 2s"
        assert message in tokenpace(f"bench {server.target} {flags}", status=2).err
    assert len(server.sessions) == 1


def test_our_own_late_sending_is_lag_and_not_the_servers_time(tokenpace):
    frozen = threading.Event()

    def freeze(session):
        if len(server.sessions) == 2 and session.heard_ms > 100 and not frozen.is_set():
            frozen.set()
            process.send_signal(signal.SIGSTOP)
            threading.Timer(3, process.send_signal, [signal.SIGCONT]).start()

    with VoiceServer(on_chunk=freeze) as server:
        process = tokenpace.start(f"bench {server.target} {ONE} --turn-silence 1s")
        tokenpace.finish(process, 0)
    (record,) = tokenpace.records()
    assert record["send_lag_ms"] > 1000
    assert record["ttfo_ms"] >= 1000 + DELAY_MS + LEAD_MS
    assert record["ttfo_ms"] + record["send_lag_ms"] < record["duration_ms"]


@pytest.mark.parametrize("api", ["openai", "gemini"])
@pytest.mark.parametrize(
    ("reply", "message"),
    [("silent", "silent"), ("failed", "error"), ("refused", "No such voice")],
)
def test_a_reply_that_is_not_a_whole_sound_fails(tokenpace, api, reply, message):
    with VoiceServer(api, reply=reply, delay_ms=0) as server:
        flags = "--audio hello.wav --requests 1 --turn-detection manual"
        done = tokenpace(f"bench {server.target} {flags}", status=4)
    assert message in done.out + done.err
    assert all(record["status"] != "ok" for record in tokenpace.records())


def test_a_conversation_keeps_one_session_and_hears_each_reply_out(tokenpace):
    with VoiceServer() as server:
        tokenpace(f"bench {server.target} --audio hello.wav --turns 2 --tasks 1")
    assert [session.replies for session in server.sessions] == [1, 2]
    first, second = tokenpace.records()
    assert (first["connection"], second["connection"]) == ("new", "reused")
    assert second["ttfo_ms"] >= SILENCE_MS + DELAY_MS + LEAD_MS
    heard_out_ms = first["duration_ms"] - first["total_ms"] + first["ttfo_ms"] + SOUND_MS
    assert second["task_ms"] >= heard_out_ms + second["duration_ms"] - second["send_lag_ms"] - 1


@pytest.mark.parametrize(
    ("provider", "api", "variable", "header", "path"),
    [
        ("openai", "openai", "OPENAI_BASE_URL", "Authorization", "/v1/realtime?model=m"),
        ("azure", "openai", "AZURE_OPENAI_ENDPOINT", "api-key", "/openai/v1/realtime?model=m"),
        ("gemini", "gemini", "GOOGLE_GEMINI_BASE_URL", "x-goog-api-key", "BidiGenerateContent"),
    ],
)
def test_a_provider_is_reached_over_tls_with_its_key(
    tokenpace, provider, api, variable, header, path
):
    certificate, key = self_signed(tokenpace.folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    keys = dict.fromkeys(["OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY"], "made-up")
    name = "gemini-live" if api == "gemini" else "openai-realtime"
    with VoiceServer(api, key="made-up", tls=context) as server:
        tokenpace(
            f"bench {provider}/m --api {name} {ONE} --ca-file {certificate}",
            env=keys | {variable: f"https://{server.address}"},
        )
    request = server.sessions[-1].request
    assert request.path.endswith(path)
    assert request.headers[header].endswith("made-up")
    assert tokenpace.records()[0]["tls_ms"] > 0


def test_the_model_may_be_in_the_url_as_azures_deployment_is(tokenpace):
    with VoiceServer() as server:
        query = "?api-version=2025-04-01-preview&deployment=my-voice"
        done = tokenpace(f"bench {server.target}{query} {ONE} --turn-detection manual")
    assert server.sessions[-1].request.path == f"/v1/realtime{query}"
    assert done.result["conditions"]["model"] == "my-voice"


@pytest.mark.parametrize("api", APIS)
def test_a_cost_limit_checks_the_cap_with_a_typed_turn(tokenpace, api):
    with VoiceServer(api, delay_ms=0) as server:
        tokenpace(f"bench {server.target} {ONE} {PRICE} --turn-detection manual --max-cost 1")
    assert [len(session.texts) for session in server.sessions] == [0, 1, 0]


def test_a_refused_upgrade_says_why(tokenpace):
    with VoiceServer(key="made-up") as server:
        done = tokenpace(f"bench {server.target} --audio hello.wav", status=4)
    assert "HTTP 401: Incorrect API key" in done.out + done.err


def test_a_cost_limit_needs_the_price_of_sound(tokenpace):
    with VoiceServer(delay_ms=0) as server:
        bench = f"bench {server.target} --audio hello.wav --output-tokens 10 --json"
        assert "audio" in tokenpace(f"{bench} --price 1,2 --max-cost 1", status=2).err
        estimate = tokenpace(f"{bench} {PRICE} --requests 100 --dry-run").json["estimates"][0]
        assert estimate["cost_usd"] >= 100 * 10 * 20 / 1e6
        assert not server.sessions


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ws://127.0.0.1:9/v1/realtime", "--audio"),
        ("ws://127.0.0.1:9/v1/realtime --audio hello.wav --turn-detection often", "manual"),
        ("127.0.0.1:9 --turn-silence 1s", "realtime"),
        ("ws://127.0.0.1:9 --audio hello.wav --turn-detection manual --turn-silence 1s", "server"),
        ("127.0.0.1:9 --api gemini-live --audio hello.wav --turn-detection semantic", "semantic"),
        ("ws://127.0.0.1:9 --api anthropic", "WebSocket"),
        ("ws://127.0.0.1:9/v1/realtime?model=a --model b", "one place"),
        ("ws://127.0.0.1:9 --audio hello.wav --input-tokens 9", "no meaning"),
        ("ws://127.0.0.1:9 --audio hello.wav --budget voice", "cannot be measured"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tokenpace, words, message):
    assert message in tokenpace(f"bench {words} --dry-run", status=2).err
