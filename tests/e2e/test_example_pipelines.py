"""What `./run pipeline` and the voice benchmark do without their models."""

import json
import signal
import subprocess
import sys
import threading
import wave

import openai
import pytest

from examples import service
from scripts import engine, real_pipeline
from scripts.harness import ROOT, simulator


@pytest.fixture
def example():
    """Starts an example's server on a function, and gives the SDK's client for it."""
    servers = []

    def start(path, answer):
        servers.append(service.Server(0, service.Endpoint("m", path, answer, "Send a file.")))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{servers[-1].server_port}/v1"
        return openai.OpenAI(base_url=url, api_key="made-up", max_retries=0)

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def url():
    instant = ["--base-delay", "1ms", "--prefill", "0", "--tpot", "0.05ms", "--speech-speed", "100"]
    with simulator(*instant, "--leading-silence", "900ms") as started:
        yield started


def test_an_upload_arrives_byte_for_byte(example):
    client = example("/v1/audio/transcriptions", lambda form: {"text": form["file"].hex()})
    data = b"\r\n--\n" + bytes(range(256)) + b"\r\n\r"
    assert client.audio.transcriptions.create(model="m", file=("a.wav", data)).text == data.hex()


def test_speech_is_sent_before_the_rest_is_made(example):
    heard = threading.Event()

    def chunks():
        yield from (b"", b"one")
        yield b"two" if heard.wait(60) else b"late"

    client = example("/v1/audio/speech", lambda _: service.Stream("audio/pcm", chunks()))
    speech = client.audio.speech.with_streaming_response
    with speech.create(model="m", voice="alloy", input="Hi.") as reply:
        received = reply.iter_bytes()
        assert next(received) == b"one"
        heard.set()
        assert list(received) == [b"two"]


def test_a_wrong_request_is_told_what_to_send(example):
    client = example("/v1/embeddings", lambda request: request["file"])
    with pytest.raises(openai.BadRequestError, match="Send a file"):
        client.embeddings.create(model="m", input="Hi.")
    with pytest.raises(openai.NotFoundError, match="only /v1/embeddings"):
        client.chat.completions.create(model="m", messages=[])


def test_only_its_own_files_are_written_over(tmp_path):
    real_pipeline.prepare_folder(tmp_path / "new")
    config = tmp_path / "new" / "tokenpace.toml"
    config.write_text(real_pipeline.voice_config("a", "b", "c"))
    real_pipeline.prepare_folder(config.parent)
    config.write_text("[targets.mine]\n")
    with pytest.raises(engine.EngineError, match="holds other files"):
        real_pipeline.prepare_folder(config.parent)


SERVE_UNTIL_STOPPED = """
import signal, sys
from scripts import engine
from scripts.harness import BINARY

def main():
    command = [str(BINARY), "sim", "--listen", sys.argv[1]]
    with engine.running(command, lambda: engine.is_healthy(f"http://{sys.argv[1]}/v1/models")):
        print("ready", flush=True)
        signal.pause()

engine.run_main(main)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_servers(ending):
    port = engine.free_port()
    command = [sys.executable, "-c", SERVE_UNTIL_STOPPED, f"127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(ending)
        assert process.wait(60) == 130
    assert not engine.is_healthy(f"http://127.0.0.1:{port}/v1/models")


def stage_names(record):
    return [stage["name"] for stage in json.loads(record["stages"]) if not stage.get("background")]


def test_the_voice_pipeline_and_the_plain_script_on_the_simulator(tokenpace, url):
    audio = tokenpace.folder / "hello.wav"
    (tokenpace.folder / "tokenpace.toml").write_text(real_pipeline.voice_config(url, url, url))
    real_pipeline.record_question(url, audio)
    with wave.open(str(audio)) as recording:
        assert recording.getnframes() > recording.getframerate() == 24_000

    flags = "--audio hello.wav --cache natural --requests 1 --output-tokens 5 --json"
    result = tokenpace(f"bench call {flags}").result
    record = tokenpace.records()[-1]
    assert stage_names(record) == ["stt", "llm", "tts"]
    assert result["conditions"]["cache_mode"] == "natural"

    script = [sys.executable, ROOT / "benchmarks" / "plain_voice_turn.py", "--audio", audio]
    script += [f"--{stage}={url}" for stage in ("stt", "llm", "tts")]
    script += [f"--model={record['model']}", "--system=Be brief.", "--max-tokens=5", "--turns=1"]
    [turn] = json.loads(subprocess.check_output(script, timeout=300))
    assert min(turn["wait_ms"], record["ttfo_ms"]) > 900


def test_the_rag_pipeline_on_the_simulator(tokenpace, url):
    # The simulator's search needs a query as well.
    config = real_pipeline.rag_config(url, url, url, url)
    config = config.replace('"vector":', '"query": {text}, "vector":')
    (tokenpace.folder / "tokenpace.toml").write_text(config)
    tokenpace("bench rag --requests 1 --output-tokens 5")
    assert stage_names(tokenpace.records()[-1]) == ["embed", "search", "rerank", "llm"]
