"""A fast answer at once, and the strong model's afterwards."""

import json
import subprocess
import sys
import threading

import pytest
from gateways import DONE, closing, route, saying, until

from scripts.harness import ROOT


@pytest.fixture
def cascade(serve, upstream):
    def start(strong, fast="It is Sydney.", more=""):
        scripts = [saying(each) if isinstance(each, str) else each for each in (strong, fast)]
        start.models = [upstream(script) for script in scripts]
        return serve("--drain-timeout 1s", config=route(start.models, f"cascade = {{}}\n{more}"))

    return start


def refinement(gateway, reply, query="", **named):
    name = reply.headers["x-tokenpace-refinement"]
    return gateway.send(path=f"/v1/refinements/{name}{query}", **named)


@pytest.mark.parametrize("stream", [True, False])
def test_the_fast_answer_does_not_wait_and_the_strong_one_is_fetched(cascade, stream):
    gate = threading.Event()
    gateway = cascade(saying("It is Canberra.", gate))
    reply = gateway.chat(stream=stream)
    assert (reply.text, reply.target, "cascade" in reply.applied) == ("It is Sydney.", "b", True)
    assert refinement(gateway, reply, "?wait=false").json["status"] == "pending"
    gate.set()
    found = refinement(gateway, reply).json
    assert (found["status"], found["text"], found["target"]) == ("refined", "It is Canberra.", "a")
    assert refinement(gateway, reply, headers={"Authorization": "Bearer other"}).status == 404
    until(lambda: gateway.metric("tokenpace_requests_total", route="m (refinement)") == 1)
    assert [each["target"] for each in gateway.stop()] == ["b", "a"]


def test_a_refinement_is_no_part_of_its_requests_task(tokenpace, cascade):
    gateway = cascade("It is Canberra.")
    trace = {"traceparent": f"00-{1:032x}-0123456789abcdef-01"}
    for refined in (1, 2):
        gateway.chat(headers=trace)
        until(
            lambda n=refined: (
                gateway.metric("tokenpace_requests_total", route="m (refinement)") == n
            )
        )
    records = gateway.stop()
    assert [each["step"] for each in records if each["target"] == "b"] == [0, 1]
    assert [task["calls"] for task in tokenpace("report --json").json["tasks"]] == [2]
    judged = json.loads(tokenpace.start("report --budget task=1h --json").communicate()[0])
    assert [each["task_ms"]["n"] for each in judged["results"] if each["clauses"]] == [1]


@pytest.mark.parametrize(
    ("strong", "status"), [("Sydney", "same"), (closing(400, {"error": {}}), "failed")]
)
def test_there_may_be_nothing_to_add(cascade, strong, status):
    gateway = cascade(strong)
    found = refinement(gateway, gateway.chat()).json
    assert (found["status"], "text" in found) == (status, False)


def test_a_client_that_asks_gets_it_as_an_event_after_the_end(cascade):
    gateway = cascade("It is Canberra.")
    answer, _, rest = gateway.chat(headers={"x-tokenpace-cascade": "event"}).body.partition(DONE)
    assert b"Canberra" not in answer
    name, data = rest.strip().split(b"\n")
    assert name == b"event: tokenpace.refinement"
    assert json.loads(data[5:])["text"] == "It is Canberra."
    assert gateway.chat(headers={"x-tokenpace-cascade": "sometimes"}).status == 400


def test_tools_and_those_who_decline_go_to_the_strong_model_alone(cascade):
    gateway = cascade("It is Canberra.")
    assert gateway.chat(headers={"x-tokenpace-cascade": "off"}).target == "a"
    assert gateway.chat(tools=[{"type": "function", "function": {"name": "f"}}]).target == "a"
    assert not cascade.models[1].seen


def test_a_fast_model_that_is_down_leaves_the_answer_to_the_strong(cascade):
    gateway = cascade("It is Canberra.", fast=b"")
    reply = gateway.chat()
    assert (reply.text, refinement(gateway, reply).json["status"]) == ("It is Canberra.", "same")


def test_the_cache_keeps_the_strong_answer(cascade):
    gateway = cascade("It is Canberra.", more="cache = {}")
    refinement(gateway, gateway.chat())
    again = gateway.chat()
    assert (again.cache, again.text) == ("hit", "It is Canberra.")


def test_a_refinement_that_never_comes_does_not_hold_up_a_shutdown(cascade):
    gateway = cascade(saying("late", threading.Event()))
    gateway.chat()
    until(lambda: cascade.models[0].seen)
    assert gateway.stop()[0]["status"] == "ok"


def test_the_example_client_shows_both(cascade):
    client = [sys.executable, ROOT / "examples" / "cascade_client.py"]
    words = [cascade("It is Canberra.").url, "m", "The capital of Australia?"]
    out = subprocess.check_output(client + words, text=True, env={"no_proxy": "*"})
    assert out == "It is Sydney.\n\nRefined by a:\nIt is Canberra.\n"
