"""Each mistake ends with one message that names the cause and the fix."""

import json
import socket

import pytest
from servers import GOOD_STREAM, STREAM_HEAD, answering, event, response, serving

from scripts.harness import simulator

KEY = "sk-not-a-real-key-0123456789"


def assert_one_error(done, *words):
    assert done.err.count("error: ") == 1, done.err
    assert "warning" not in done.err
    for word in words:
        assert word in done.err


@pytest.mark.parametrize(
    ("words", "cause", "fix"),
    [
        ("bench", "needs a target", "localhost:8080"),
        ("bnech", "no command bnech", "Did you mean bench?"),
        ("bench http://", "not a valid URL", "localhost:8080"),
        ("bench sim/fats", "no simulated model", "Did you mean sim/fast?"),
        ("bench sim/fast --budget ttft=300", "has no unit", "300ms"),
        ("bench sim/fast --budget", "--budget needs a value", "--help"),
        ("bench sim/fast --requests 1 --requests 2", "more than once", "--help"),
        ("bench sim/fast --concurency 2", "no flag --concurency", "Did you mean --concurrency?"),
        ("bench sim/fast --concurrency 0", "--concurrency", "from 1 to"),
        ("bench sim/fast --timeout 0s", "--timeout", "such as 30s"),
        ("bench sim/fast --tag x", "KEY=VALUE", "gpu=h100"),
        ("bench sim/fast --api soap", "--api", "openai-chat"),
        ("bench sim/fast --extra-body {", "not a JSON object", "temperature"),
        ("bench https://127.0.0.1:1 --ca-file none.pem", "none.pem", "PEM"),
        ("bench 127.0.0.1:1 --api-key-env NO_KEY", "NO_KEY", "exported"),
        ("report last", "no runs are stored", "tokenpace bench"),
        ("sim --fault trunkate", "no fault", "Did you mean truncate?"),
        ("sim --listen 4002", "HOST:PORT", "127.0.0.1:4002"),
    ],
)
def test_bad_usage(tokenpace, words, cause, fix):
    done = tokenpace(words, status=2)
    assert_one_error(done, cause, fix)
    assert done.out == ""
    assert not tokenpace.db.exists()


def test_a_refused_connection_is_recorded_and_exported(tokenpace):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{closed.getsockname()[1]}"
        done = tokenpace(f"bench {target} --budget voice --json --records r.jsonl", status=4)
    assert_one_error(done, target, "connection refused", "Start the server")
    assert (done.result["failed"], done.result["ttft_ms"]["p50"]) == (1, None)
    assert json.loads((tokenpace.folder / "r.jsonl").read_text())["status"] == "connect_error"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--model sim/fats", ("does not exist", "Did you mean sim/fast?", "--model")),
        ("--input-tokens 2k", ("context", "--input-tokens")),
        ("--input-tokens 900", ("context", "--output-tokens")),
    ],
)
def test_what_the_server_refuses(tokenpace, flags, words):
    with simulator("--context", "1k") as url:
        assert_one_error(tokenpace(f"bench {url} {flags}", status=4), *words)


def test_a_wrong_path(tokenpace, fast):
    assert_one_error(tokenpace(f"bench {fast}/api", status=4), "HTTP 404", "base URL")


def test_a_key_is_sent_only_when_given(tokenpace, monkeypatch):
    monkeypatch.setenv("SIM_KEY", KEY)
    with simulator("--api-key-env", "SIM_KEY") as url:
        words = f"bench {url} --requests 1 --output-tokens 1"
        done = tokenpace(words, env={"OPENAI_API_KEY": KEY}, status=4)
        assert_one_error(done, "HTTP 401", "TOKENPACE_API_KEY")
        tokenpace(words, env={"TOKENPACE_API_KEY": KEY + "\n"})
        tokenpace(f"{words} --api-key-env MINE", env={"MINE": KEY})
        tokenpace(words, "--header", f"Authorization: Bearer {KEY}")


def test_several_models_need_a_choice(tokenpace):
    with answering(lambda *_: GOOD_STREAM, [{"id": "a"}, {"id": "b"}]) as address:
        assert_one_error(tokenpace(f"bench {address}", status=2), "--model", "a, b")
        tokenpace(f"bench {address} --model b --requests 1")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (response(200, b"<title>Sign in</title>"), ("Sign in", "--api")),
        (response(308, b"", "Location: https://elsewhere/v1\r\n"), ("elsewhere", "final URL")),
        (b"-ERR unknown command\r\n", ("not HTTP", "--api")),
        (b"", ("without replying", "https://")),
        (b"HTTP/1.1 200 OK\r\n" + b"X: y\r\n" * 20_000, ("64 KiB",)),
        (STREAM_HEAD + b"data: " + b"x" * (9 << 20), ("8 MiB",)),
    ],
    ids=["page", "redirect", "redis", "silence", "endless head", "endless event"],
)
def test_something_else_answers(tokenpace, reply, words):
    with serving(lambda _head, _body, link: link.sendall(reply)) as address:
        assert_one_error(tokenpace(f"bench {address} --requests 2", status=4), *words)


def test_a_server_that_never_answers_times_out(tokenpace):
    with simulator("--fault", "hang") as url:
        done = tokenpace(f"bench {url} --timeout 50ms --requests 2", status=4)
    assert_one_error(done, "no token within 50 ms", "--timeout")


@pytest.mark.parametrize(
    ("target", "flags", "env"),
    [
        ("{}", [], {"TOKENPACE_API_KEY": KEY}),
        ("{}", ["--header", f"x-api-key: {KEY}"], {}),
        ("{}", ["--extra-body", json.dumps({"api_key": KEY})], {}),
        (f"http://{{}}/v1?key={KEY}", [], {}),
        (f"http://me:{KEY}@{{}}", [], {}),
    ],
)
def test_a_key_that_the_server_echoes_is_never_shown_or_stored(tokenpace, target, flags, env):
    def echo(head, request):
        message = f"\x1b[2J {KEY} {request.get('api_key')} {head}"
        return response(401, {"error": {"message": message}})

    with answering(echo) as address:
        words = f"bench {target.format(address)} --json --records r.csv"
        done = tokenpace(words, *flags, env=env, status=4)
    shown = done.out + done.err + tokenpace("report last").err + tokenpace("runs").out
    assert "***" in shown
    assert KEY not in shown
    assert "\x1b" not in shown
    for file in tokenpace.folder.iterdir():
        assert KEY.encode() not in file.read_bytes()


@pytest.mark.parametrize("flags", [f"--api-key {KEY}", f"--api-key={KEY}", f"--api-key-env {KEY}"])
def test_a_key_in_the_wrong_place_is_not_repeated(tokenpace, flags):
    assert KEY not in tokenpace(f"bench 127.0.0.1:1 {flags}", status=2).err


def test_a_models_name_cannot_steer_the_terminal(tokenpace):
    with answering(lambda *_: GOOD_STREAM, [{"id": "m\x1b]0;title\x07"}]) as address:
        done = tokenpace(f"bench {address} --requests 1")
    assert "title" in done.out
    assert "\x1b" not in done.out + done.err


def test_a_server_that_ignores_the_older_cap_gets_the_newer(tokenpace):
    def chat(_, request):
        tokens = request.get("max_completion_tokens", 50)
        return STREAM_HEAD + event(content=" a") * tokens + b"data: [DONE]\n\n"

    with answering(chat) as address:
        done = tokenpace(f"bench {address} --requests 2 --output-tokens 5 --json")
    assert done.result["output_tokens"]["max"] == 5
    assert "left_out" in done.warnings
