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
