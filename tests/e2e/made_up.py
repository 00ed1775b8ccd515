"""Files of records with known figures, and text that must stay text."""

import json
from datetime import UTC, datetime, timedelta

HOSTILE = "=1+1</script><img src=x onerror=alert(1)>|[a](http://b)\"';--\\"
MONDAY = datetime(2026, 3, 2, tzinfo=UTC)


def record(number, ttft=100.0, at=None, run="0000000001", conditions=None, **more):
    started = (at or MONDAY + timedelta(seconds=number)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    target = more.get("target", "t")
    return {
        "run": run,
        "source": "bench",
        "result": 0,
        "id": number,
        "position": number,
        "scheduled_at": started,
        "started_at": started,
        "target": target,
        "status": "ok",
        "ttft_ms": ttft,
        "ttfo_ms": ttft,
        "total_ms": ttft + 500,
        "duration_ms": ttft + 500,
        "input_tokens": 500,
        "conditions": {"target": target, **(conditions or {})},
        **more,
    }


def write(path, records):
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    return path


def hostile(path):
    named = {"target": HOSTILE, "model": HOSTILE, "tags": {"note": HOSTILE}}
    failed = {"status": "stream_error", "error": HOSTILE}
    return write(path, [record(0, **named), record(1, **named, **failed)])


def turns(search="search"):
    """A sweep of a voice pipeline. Under load its model queues, and a search in ten is slow."""

    def turn(result, number):
        users, queue = [(1, 0), (8, 400)][result]
        lookup = 900 if number % 10 == 5 else 60
        model = {"api": "openai-chat", "ttft_ms": 150 + queue, "tpot_ms": 5, "output_tokens": 61}
        speech = {"api": "openai-speech", "handoff_ms": 170, "leading_silence_ms": 90}
        answered = 210 + lookup + 250 + queue
        stages = [
            {"name": "stt", "start_ms": 10, "ms": 200, "api": "openai-transcriptions"},
            {"name": search, "start_ms": 210, "ms": lookup, "api": "http", "kind": "tool"},
            {"name": "profile", "start_ms": 210, "ms": 30, "api": "http", "kind": "tool"},
            {
                "name": "llm",
                "start_ms": 210 + lookup,
                "ms": 450 + queue,
                "handoff_ms": 250 + queue,
                **model,
            },
            {"name": "tts", "start_ms": answered, "ms": 300, **speech},
            {"name": "tts", "start_ms": answered + 300, "ms": 200, "background": True},
        ]
        failed = {"status": "timeout", "failed_stage": "tts", "error": "stage tts: timed out"}
        return record(
            40 * result + number,
            answered + 170,
            conditions={"api": "pipeline", "concurrency": users, "speaks": True},
            result=result,
            position=number,
            api="pipeline",
            in_flight=users - 1,
            stages=json.dumps(stages),
            **(failed if number == 39 else {}),
        )

    return [turn(result, number) for result in (0, 1) for number in range(40)]
