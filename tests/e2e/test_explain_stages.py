"""`explain` on turns, on tasks and on calls that are not of a text model."""

import pytest
from made_up import turns, write


def test_stored_turns_are_blamed_by_stage_and_everything_adds_up(tokenpace):
    write(tokenpace.folder / "turns.jsonl", turns())
    found = tokenpace("explain --run turns.jsonl --percentile 90 --json").json
    assert (found["blamed_stage"], found["tail_blamed_stage"]) == ("llm", "search")
    assert (found["requests"], found["tail_requests"]) == (39, 4)
    assert found["failed_stages"] == {"tts": 1}
    assert found["stages_ms"]["(untimed)"] == pytest.approx(10)
    for kind, wait in [("", "mean_ttfo_ms"), ("tail_", "tail_ttfo_ms")]:
        stages = found[f"{kind}stages_ms"]
        assert sum(stages.values()) == pytest.approx(found[wait], abs=0.01)
        for each in found["stage_parts"]:
            parts = filter(None, each[f"{kind}parts_ms"].values())
            assert sum(parts) == pytest.approx(stages[each["stage"]], abs=0.01)
    first = found["advice"][0]
    assert (first["code"], first["stage"]) == ("more_replicas", "llm")
    assert first["saved_ms"] == pytest.approx(400)
