"""The gateway relays Realtime, Responses and Gemini Live sockets, and records each turn."""

import asyncio
import base64
import contextlib
import json
import ssl
import threading
import time

import openai
import pytest
from gateways import closing, route, until
from google import genai
from websockets.exceptions import ConnectionClosed, ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve as serve_sockets

from scripts.engine import free_port
from scripts.harness import self_signed, simulator

KEYS = '[keys.app]\nkey_env = "APP_KEY"\n[keys.web]\nkey_env = "WEB_KEY"\n'
ENV = {"APP_KEY": "the-app-key", "WEB_KEY": "the-web-key", "UP_KEY": "the-providers-own-key"}
OWN_KEY = 'api_key_env = "UP_KEY"'
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
REALTIME, RESPONSES = "/v1/realtime?model=m", "/v1/responses"
LIVE = "/ws/google.ai.generativelanguage.v1alpha.GenerativeService.BidiGenerateContent"
CREATE = {"type": "response.create", "model": "m"}
QUICK = ["--base-delay", "1ms", "--tpot", "0.1ms", "--speech-speed", "1000"]
USAGE = {"input_tokens": 100, "output_tokens": 10}


def sound(ms, loud=True):
    return base64.b64encode((b"\x00\x10\x00\xf0" if loud else bytes(4)) * 12 * ms).decode()


def say(link, **message):
    link.send(json.dumps(message))


def hear(link, last=None):
    """The next message, or the next of that type."""
    while True:
        message = json.loads(link.recv(120))
        if last is None or message.get("type") == last:
            return message
        assert message.get("type") != "error", message


def close_code(link):
    with pytest.raises(ConnectionClosed) as closed:
        hear(link, "nothing")
    return closed.value.rcvd.code


class Target:
    """Answers each request for a response. `midway(link)` runs before each response ends."""

    def __init__(self, midway=None, greeting=None):
        self.midway = midway or (lambda link: None)
        self.greeting = greeting
        self.requests, self.messages = [], []

    def handle(self, link):
        self.requests.append(link.request)
        voice = "realtime" in link.request.path
        with contextlib.suppress(ConnectionClosed):
            if voice or self.greeting:
                say(link, **(self.greeting or {"type": "session.created", "session": {}}))
            for text in link:
                self.messages.append(message := json.loads(text))
                if "setup" in message:
                    say(link, setupComplete={})
                    say(link, sessionResumptionUpdate={"newHandle": "handle-1"})
                elif message["type"] == "response.create":
                    self.respond(link, voice, {"stream_id": message.get("stream_id")})
                else:
                    say(link, type="noted")

    def respond(self, link, voice, lane):
        name = f"resp_{len(self.messages)}"
        say(link, type="response.created", response={"id": name, "status": "in_progress"}, **lane)
        kind, delta = ("audio", sound(100)) if voice else ("text", "hi")
        say(link, type=f"response.output_{kind}.delta", response_id=name, delta=delta, **lane)
        self.midway(link)
        ended = {"id": name, "status": "completed", "usage": USAGE}
        say(link, type="response.done" if voice else "response.completed", response=ended, **lane)


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def target():
    with contextlib.ExitStack() as stack:

        def start(**options):
            made = Target(**options)
            # The gateway keeps connections ready that send nothing.
            server = serve_sockets(made.handle, "127.0.0.1", 0, max_size=None, open_timeout=None)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.socket.close)
            made.address = f"127.0.0.1:{server.socket.getsockname()[1]}"
            return made

        yield start


def route_to(model, server, settings):
    return route([server], a=settings).replace('model = "m"', f'model = "{model}"')


def socket_to(gateway, path, key=None, **options):
    headers = {"Authorization": f"Bearer the-{key}-key"} if key else {}
    url = f"ws://127.0.0.1:{gateway.port}{path}"
    return connect(url, additional_headers=headers, open_timeout=120, **options)


def refusal(*more, **named):
    with pytest.raises(InvalidStatus) as refused, socket_to(*more, **named):
        pass
    response = refused.value.response
    return response.status_code, json.loads(response.body)["error"]["code"]


def sdk(gateway):
    headers = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01", "x-tokenpace-tags": "app=desk"}
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="k"), headers


def calls(gateway):
    return [record for record in gateway.stop() if record["api"] != "task"]


def test_a_spoken_turn_is_timed_from_the_end_of_its_speech(serve):
    with simulator(*QUICK) as url:
        price = "price = { input = 4, output = 16, audio_input = 32, audio_output = 64 }"
        gateway = serve(config=route_to("sim/fast", url, f'api = "openai-realtime"\n{price}'))
        client, headers = sdk(gateway)
        with client.realtime.connect(model="m", extra_headers=headers) as session:
            session.input_audio_buffer.append(audio=sound(300))
            next(e for e in session if e.type == "input_audio_buffer.speech_started")
            time.sleep(0.3)
            session.input_audio_buffer.append(audio=sound(600, loud=False))
            done = next(e for e in session if e.type in ("response.done", "error"))
        until(lambda: gateway.metric("tokenpace_requests_total", status="ok") == 1)
        (record,) = calls(gateway)
    stages = {stage["name"]: stage["ms"] for stage in json.loads(record["stages"])}
    assert (record["api"], record["target"], record["untimed"]) == ("openai-realtime", "a", None)
    assert 300 <= stages["end of turn"] <= record["ttfo_ms"]
    assert record["output_tokens"] == done.response.usage.output_tokens
    assert record["cost_usd"] > 0
    assert record["stall_ms"] is not None
    assert (record["trace_id"], record["request_tags"]) == (TRACE, "app=desk")


def test_responses_build_on_each_other_and_each_is_a_record(serve, fast):
    gateway = serve(config=route_to("sim/fast", fast, "price = { input = 1, output = 2 }"))
    client, headers = sdk(gateway)
    made, earlier = [], openai.omit
    with client.responses.connect(extra_headers=headers) as session:
        for _ in range(2):
            session.response.create(
                model="m", input="Say 3 words.", store=False, previous_response_id=earlier
            )
            ends = ("response.completed", "response.incomplete", "error")
            made.append(next(e for e in session if e.type in ends).response)
            earlier = made[-1].id
    records = calls(gateway)
    assert [(r["status"], r["api"], r["response_id"], r["output_tokens"]) for r in records] == [
        ("ok", "openai-responses", each.id, each.usage.output_tokens) for each in made
    ]
    assert all(r["ttft_ms"] >= 10 and r["cost_usd"] > 0 for r in records)
    assert records[0]["task"] == records[1]["task"]


def test_geminis_client_holds_a_session_over_tls(serve, tmp_path):
    certificate, key = self_signed(tmp_path)
    tls = ["--tls-cert", str(certificate), "--tls-key", str(key)]
    trust = {"ssl": ssl.create_default_context(cafile=certificate)}

    async def converse(url):
        options = {"base_url": url, "async_client_args": trust}
        client = genai.Client(api_key="made-up-key", vertexai=False, http_options=options)
        async with client.aio.live.connect(model="m") as session:
            for piece in (sound(300), sound(1_000, loud=False)):
                blob = {"data": base64.b64decode(piece), "mime_type": "audio/pcm;rate=16000"}
                await session.send_realtime_input(audio=blob)
            return [each async for each in session.receive()][-1].usage_metadata

    with simulator(*QUICK, *tls) as url:
        config = route_to("sim/fast", url, 'api = "gemini-live"')
        gateway = serve(" ".join(tls), config=config, env={"SSL_CERT_FILE": str(certificate)})
        usage = asyncio.run(asyncio.wait_for(converse(gateway.url), 120))
        (record,) = calls(gateway)
    assert (record["status"], record["api"], record["untimed"]) == ("ok", "gemini-live", None)
    assert record["output_tokens"] == usage.response_token_count


def test_a_target_gets_its_own_key_and_model_and_a_client_learns_neither_key(serve, target):
    server = target(midway=lambda link: say(link, type="note", text=ENV["UP_KEY"]))
    gateway = serve(config=route_to("real", server, OWN_KEY) + KEYS, env=ENV)
    assert refusal(gateway, REALTIME) == (401, "invalid_api_key")
    assert refusal(gateway, "/v1/realtime?model=x", "web") == (404, "model_not_found")
    assert refusal(gateway, "/v1/live/sessions", "web") == (404, "unknown_socket")
    assert refusal(gateway, REALTIME + "&a=the%2Dweb-key", "web") == (400, "key_in_url")

    offered = ["openai-insecure-api-key.the-web-key", "realtime", "openai-project.other"]
    with socket_to(gateway, REALTIME + "&model=dear", subprotocols=offered) as link:
        assert link.subprotocol == "realtime"
        say(link, type="session.update", session={"model": "m"})
        say(link, type="response.create")
        assert hear(link, "note")["text"] == "***"
        hear(link, "response.done")
        for sly in ('{"model":"dear"}', '{"model":"dear","model":"m"}', '{"Model":"dear"}'):
            link.send(f'{{"type":"session.update","event_id":"e1","session":{sly}}}')
            error = hear(link, "error")["error"]
            assert (error["code"], error["event_id"]) == ("model_not_allowed", "e1")
    (request,) = server.requests
    assert request.path == "/v1/realtime?model=real"
    assert request.headers.get_all("Authorization") == [f"Bearer {ENV['UP_KEY']}"]
    assert "the-web-key" not in str(request.headers)
    assert "other" not in str(request.headers)
    assert [message.get("session") for message in server.messages] == [{"model": "real"}, None]


def test_without_keys_a_web_page_cannot_open_a_socket(serve, target):
    gateway = serve(config=route([target()]))
    assert refusal(gateway, REALTIME, origin="https://site.example") == (403, "origin_not_allowed")


def test_a_key_cannot_use_anothers_ids_or_mint_a_way_round_the_gateway(serve, target):
    server, other = target(), target()
    second = f'[targets.z]\nurl = "{other.address}"\n[routes.z]\ntargets = ["z"]\n'
    gateway = serve(config=route([server]) + second + KEYS, env=ENV)
    with socket_to(gateway, RESPONSES, "app") as own, socket_to(gateway, RESPONSES, "web") as link:
        say(own, **CREATE, store=False)
        made = hear(own, "response.completed")["response"]["id"]
        say(own, **CREATE, store=False, previous_response_id=made)
        hear(own, "response.completed")

        say(link, **CREATE)
        hear(link, "response.completed")
        for message, code in [
            ({**CREATE, "previous_response_id": made}, "previous_response_not_found"),
            (
                {"type": "response.steer", "previous_response_id": made},
                "previous_response_not_found",
            ),
            ({**CREATE, "input": [{"content": [{"file_id": "file-1"}]}]}, "not_found"),
            ({**CREATE, "model": "z"}, "model_not_allowed"),
            ({**CREATE, "Type": "other"}, "invalid_event"),
        ]:
            say(link, **message, stream_id="lane")
            error = hear(link)
            assert (error["error"]["code"], error["stream_id"]) == (code, "lane")
    with socket_to(gateway, REALTIME, "web") as link:
        say(link, type="session.update", session={"prompt": {"id": "pmpt_1"}})
        assert hear(link, "error")["error"]["code"] == "not_found"
    assert refusal(gateway, REALTIME + "&call_id=rtc_1", "web") == (404, "not_found")
    for path in ("/v1/realtime/client_secrets", "/v1/realtime/calls", "/v1/realtime/sessions"):
        assert gateway.send({}, path, {"Authorization": "Bearer the-web-key"}).status == 403
    assert (len(server.messages), other.requests) == (3, [])


def test_gemini_live_is_routed_by_its_setup_and_a_session_is_resumed_only_by_its_key(serve, target):
    server = target()
    gateway = serve(
        config=route_to("real", server, f'api = "gemini-live"\n{OWN_KEY}') + KEYS, env=ENV
    )
    resume = {"model": "models/m", "sessionResumption": {"handle": "handle-1"}}
    for setup in ({"model": "models/m"}, resume):
        with socket_to(gateway, LIVE + "?key=the-app-key") as link:
            say(link, setup=setup)
            assert [*hear(link), *hear(link)] == ["setupComplete", "sessionResumptionUpdate"]
    with socket_to(gateway, LIVE + "?key=the-web-key") as link:
        say(link, setup=resume)
        assert close_code(link) == 1008
    assert [message["setup"]["model"] for message in server.messages] == ["models/real"] * 2
    assert server.requests[0].path == LIVE
    assert server.requests[0].headers["x-goog-api-key"] == ENV["UP_KEY"]


@pytest.mark.parametrize("limit", ["rpm = 1", "tpm = 10"])
@pytest.mark.parametrize("path", [REALTIME, RESPONSES])
def test_each_turn_counts_against_its_keys_rate(serve, target, path, limit):
    server = target()
    gateway = serve(config=route([server]) + KEYS + limit, env=ENV)
    with socket_to(gateway, path, "web") as link:
        say(link, **CREATE)
        hear(link, "response.done" if path == REALTIME else "response.completed")
        say(link, **CREATE)
        assert hear(link)["error"]["code"] == "rate_limit_exceeded"
    assert len(server.messages) == 1
    assert [each["status"] for each in gateway.stop()] == ["ok", "rate_limited"]


@pytest.mark.parametrize("path", [REALTIME, RESPONSES])
def test_each_turn_counts_against_its_keys_dollars(serve, target, path):
    server = target()
    price = "price = { input = 0, output = 1000, audio_input = 0, audio_output = 1000 }"
    gateway = serve(config=route([server], a=price) + KEYS + "max_daily_cost = 0.02", env=ENV)
    with socket_to(gateway, path, "web") as link:
        for _ in range(2):
            say(link, **CREATE)
            hear(link, "response.done" if path == REALTIME else "response.completed")
        say(link, **CREATE)
        assert hear(link)["error"]["code"] == "insufficient_quota"
    assert len(server.messages) == 2


def test_a_key_with_a_dollar_limit_needs_a_price_for_sound(serve, target):
    config = route([target()], a="price = { input = 1, output = 1 }")
    gateway = serve(config=config + KEYS + "max_daily_cost = 1", env=ENV)
    assert refusal(gateway, REALTIME, "web") == (403, "price_required")


def test_a_voice_session_holds_a_slot_of_its_key_and_of_its_target(serve, target):
    first, second = target(), target()
    config = route([first, second], a="max_concurrency = 1", b="max_concurrency = 1")
    gateway = serve(config=config + KEYS + "max_concurrency = 1", env=ENV)
    with socket_to(gateway, REALTIME, "web"), socket_to(gateway, REALTIME, "app"):
        assert (len(first.requests), len(second.requests)) == (1, 1)
        assert refusal(gateway, REALTIME, "web") == (429, "concurrency_limit_exceeded")
    with socket_to(gateway, REALTIME, "web") as link:
        hear(link, "session.created")


@pytest.mark.parametrize("path", [REALTIME, RESPONSES])
@pytest.mark.parametrize("fault", ["connect_error", "HTTP 503", "HTTP 404", "HTTP 500"])
def test_a_session_fails_over_until_a_target_has_answered(serve, target, upstream, path, fault):
    broken = {
        "connect_error": lambda: f"127.0.0.1:{free_port()}",
        "HTTP 503": lambda: upstream(closing(503, {"error": {"message": "busy"}})),
        "HTTP 404": lambda: upstream(closing(404, {})),
        "HTTP 500": lambda: target(greeting={"type": "error", "error": {"type": "server_error"}}),
    }[fault]()
    gateway = serve(config=route([broken, target()]))
    with socket_to(gateway, path) as link:
        say(link, **CREATE)
        hear(link, "response.done" if path == REALTIME else "response.completed")
    (record,) = calls(gateway)
    assert (record["status"], record["target"], record["tried"]) == ("ok", "b", f"a: {fault}")


def test_a_response_waits_for_its_targets_slot(serve, target):
    gate = threading.Event()
    server = target(midway=lambda _: gate.wait(120))
    gateway = serve(config=route([server], a="max_concurrency = 2"))
    with socket_to(gateway, RESPONSES) as link:
        for lane in "xyz":
            say(link, **CREATE, stream_id=lane)
        until(lambda: gateway.metric("tokenpace_queued") == 1)
        gate.set()
        assert [hear(link, "response.completed")["stream_id"] for _ in "xyz"] == [*"xyz"]
    records = calls(gateway)
    assert [(r["status"], r["gateway_queue_ms"] > 0) for r in records] == [
        ("ok", False),
        ("ok", False),
        ("ok", True),
    ]


def test_a_response_that_the_target_begins_is_counted_and_untimed(serve, target):
    def begin_another(link):
        lane = {"stream_id": "other"}
        say(link, type="response.created", response={"id": "resp_next"}, **lane)
        say(link, type="response.output_text.delta", delta="hi", **lane)
        ended = {"id": "resp_next", "status": "completed", "usage": USAGE}
        say(link, type="response.completed", response=ended, **lane)

    gateway = serve(config=route([target(midway=begin_another)]))
    with socket_to(gateway, RESPONSES) as link:
        say(link, **CREATE)
        hear(link, "response.completed")
        hear(link, "response.completed")
    begun, asked = calls(gateway)
    assert (begun["untimed"], begun["ttft_ms"], begun["output_tokens"]) == (True, None, 10)
    assert (asked["untimed"], asked["status"]) == (None, "ok")


def test_a_targets_refusal_reaches_the_client(serve, upstream):
    server = upstream(closing(429, {"error": {"message": "slow down"}}, "Retry-After: 7\r\n"))
    gateway = serve(config=route([server]))
    with pytest.raises(InvalidStatus) as refused, socket_to(gateway, REALTIME):
        pass
    response = refused.value.response
    assert (response.status_code, response.headers["Retry-After"]) == (429, "7")
    assert b"slow down" in response.body
    assert [record["status"] for record in calls(gateway)] == ["rate_limited"]


@pytest.mark.parametrize("api", ["realtime", "responses"])
@pytest.mark.parametrize(
    ("midway", "status"),
    [
        (lambda link: link.close(), "truncated"),
        (lambda link: link.socket.shutdown(2), "truncated"),
        (lambda link: link.recv(), "timeout"),
    ],
)
def test_a_reply_that_breaks_off_never_looks_complete(serve, target, api, midway, status):
    spare = target()
    limit = 'stall_timeout = "100ms"' if status == "timeout" else ""
    gateway = serve(config=route([target(midway=midway), spare], limit))
    client, _ = sdk(gateway)
    opening = (
        client.realtime.connect(model="m") if api == "realtime" else client.responses.connect()
    )
    types = []
    with opening as session:
        session.send(CREATE)
        with pytest.raises(ConnectionClosedError):
            types.extend(event.type for event in session)
    assert types[-1] == "error"
    assert spare.requests == []
    assert [record["status"] for record in calls(gateway)] == [status]


def test_a_session_outlives_a_reload_but_not_its_key(serve, target):
    config = route([target()]) + KEYS
    gateway = serve(config=config, env=ENV)
    with socket_to(gateway, REALTIME, "app") as kept, socket_to(gateway, REALTIME, "web") as lost:
        gateway.reload(config.partition("[keys.web]")[0])
        say(kept, type="response.create")
        hear(kept, "response.done")
        assert hear(lost, "error")["error"]["code"] == "invalid_api_key"
        assert close_code(lost) == 1008


def test_a_shutdown_lets_a_response_and_a_call_finish_and_closes_idle_sockets(serve, target):
    gate = threading.Event()
    gateway = serve(config=route([target(midway=lambda _: gate.wait(120))]))
    with (
        socket_to(gateway, RESPONSES) as idle,
        socket_to(gateway, RESPONSES) as busy,
        socket_to(gateway, REALTIME) as call,
    ):
        say(busy, **CREATE)
        hear(busy, "response.created")
        gateway.process.terminate()
        assert close_code(idle) == 1012
        gate.set()
        hear(busy, "response.completed")
        assert close_code(busy) == 1012
        say(call, type="response.create")
        hear(call, "response.done")
    assert gateway.process.wait(120) == 0
    assert [record["status"] for record in calls(gateway)] == ["ok", "ok"]


def test_a_call_that_outlasts_the_drain_is_told_so(serve, target):
    gateway = serve("--drain-timeout 50ms", config=route([target()]))
    with socket_to(gateway, REALTIME) as link:
        gateway.process.terminate()
        assert hear(link, "error")["error"]["code"] == "shutting_down"
        assert close_code(link) == 1012


def test_a_message_has_a_largest_size_and_a_session_a_longest_silence(serve, target):
    gateway = serve("--max-body 100000", config=route([target()]))
    with socket_to(gateway, REALTIME) as link:
        link.send("not JSON")
        assert hear(link, "error")["error"]["code"] == "invalid_json"
        say(link, type="input_audio_buffer.append", audio=sound(2_000))
        assert close_code(link) == 1009
    gateway.stop()
    with socket_to(serve("--client-timeout 100ms"), RESPONSES) as link:
        assert hear(link)["error"]["code"] == "session_idle"


def test_a_slow_reader_holds_its_target_back_and_loses_nothing(serve, target):
    sent = []

    def flood(link):
        for number in range(400):
            say(link, type="filler", number=number, text="x" * 100_000)
            sent.append(number)

    gateway = serve(config=route([target(midway=flood)]))
    with socket_to(gateway, REALTIME, max_queue=1) as link:
        say(link, type="response.create")
        until(lambda: sent)
        time.sleep(0.5)
        assert len(sent) < 400
        assert [hear(link, "filler")["number"] for _ in range(400)] == list(range(400))
        hear(link, "response.done")
