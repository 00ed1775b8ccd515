"""Prefill on one server and decode on another."""

import json
import time

import pytest
from gateways import WHOLE, Upstream, closing, route, saying, until

WHERE = {"remote_engine_id": "e", "remote_block_ids": [1, 2], "unheard_of": {"x": None}}
PREFILLED = closing(
    200,
    WHOLE
    | {
        "kv_transfer_params": WHERE,
        "usage": {
            "prompt_tokens": 900,
            "completion_tokens": 1,
            "prompt_tokens_details": {"cached_tokens": 640},
        },
    },
)
LONG = "word " * 900


def split(protocol, decode, *prefills):
    names = [f"p{index}" for index in range(len(prefills))]
    tables = [
        f'[targets.{name}]\nurl = "{each.address}"\nmodel = "m"\n'
        for name, each in zip(names, prefills, strict=True)
    ]
    settings = f'disaggregate = {{ protocol = "{protocol}", prefill = {names} }}'
    return route([decode], settings) + "".join(tables)


def test_vllm_prefills_one_token_and_hands_on_where_the_cache_is(serve, upstream):
    prefill, decode = upstream(PREFILLED), upstream(saying("done"))
    gateway = serve(config=split("vllm", decode, prefill))
    own = {"kv_transfer_params": {"remote_host": "elsewhere"}, "bootstrap_host": "elsewhere"}
    reply = gateway.ask(LONG, max_tokens=50, stream_options={"include_usage": True}, **own)
    assert (reply.text, reply.applied) == ("done", {"disaggregation"})
    first, second = prefill.body, decode.body
    assert (first["stream"], first["max_tokens"], "stream_options" in first) == (False, 1, False)
    assert first["min_tokens"] == 1
    assert first["kv_transfer_params"] == {
        "do_remote_decode": True,
        "do_remote_prefill": False,
        **dict.fromkeys(["remote_engine_id", "remote_block_ids", "remote_host", "remote_port"]),
    }
    assert (second["stream"], second["max_tokens"], second["kv_transfer_params"]) == (
        True,
        50,
        WHERE,
    )
    assert prefill.header("x-request-id") == decode.header("x-request-id") is not None
    assert "elsewhere" not in json.dumps([first, second])
    (record,) = gateway.stop()
    assert (record["prefill_target"], record["cached_tokens"]) == ("p0", 640)


def test_a_short_prompt_is_not_split(serve, upstream):
    prefill, decode = upstream(PREFILLED), upstream()
    reply = serve(config=split("vllm", decode, prefill)).chat(kv_transfer_params={"a": 1})
    assert (reply.status, prefill.seen, "kv_transfer_params" in decode.body) == (200, [], False)


def test_sglang_gets_both_at_once_with_a_new_room_each_time(serve, upstream):
    prefill, decode = upstream(), upstream(saying("done"))
    gateway = serve(config=split("sglang", decode, prefill))
    for count in (1, 2):
        assert gateway.chat(bootstrap_room=7).text == "done"
        until(lambda count=count: len(prefill.seen) == count)
        assert prefill.body == decode.body
    assert (decode.body["bootstrap_host"], decode.body["bootstrap_port"]) == ("127.0.0.1", 8998)
    rooms = {json.loads(body)["bootstrap_room"] for _, body in decode.seen} - {7}
    assert len(rooms) == 2
    assert all(0 <= room < 2**63 for room in rooms)


@pytest.mark.parametrize("protocol", ["vllm", "sglang"])
def test_a_refused_prefill_cancels_the_decode_and_reaches_the_client(serve, upstream, protocol):
    decode = upstream([Upstream.HANG])

    def refuse(*_):
        until(lambda: protocol == "vllm" or decode.seen)
        return closing(400, {"error": {"message": "too long"}})

    gateway = serve(config=split(protocol, decode, upstream(refuse)))
    reply = gateway.ask(LONG)
    assert (reply.status, reply.json["error"]["message"]) == (400, "p0: HTTP 400: too long")
    until(lambda: decode.left == len(decode.seen) == (protocol == "sglang"))
    until(lambda: gateway.metric("tokenpace_in_flight") == 0)


def test_a_refused_decode_cancels_the_prefill(serve, upstream):
    prefill = upstream([Upstream.HANG])

    def refuse(*_):
        until(lambda: prefill.seen)
        return closing(400, {"error": {"message": "no"}})

    assert serve(config=split("sglang", upstream(refuse), prefill)).chat().status == 400
    until(lambda: prefill.left == 1)


@pytest.mark.parametrize("protocol", ["vllm", "sglang"])
def test_a_dead_prefill_server_gives_way_to_another(serve, upstream, protocol):
    live = upstream(PREFILLED if protocol == "vllm" else None)

    def decode(head, body):
        room = json.loads(body).get("bootstrap_room")
        for _ in range(200):
            if any(json.loads(sent).get("bootstrap_room") == room for _, sent in live.seen):
                return saying("done")(head, body)
            time.sleep(0.05)
        return b""

    gateway = serve(config=split(protocol, upstream(decode), upstream(b""), live))
    assert [gateway.ask(f"{number} {LONG}").text for number in range(8)] == ["done"] * 8
