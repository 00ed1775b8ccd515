"""A router that pick trains on some subjects of MMLU, and the gateway uses on the others."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import report
from benchmarks.routing import stored
from benchmarks.techniques.client import (
    Json,
    answering,
    completion,
    cost_ms,
    gateway,
    labelled,
    routes,
    said,
)
from scripts.harness import BINARY

FOLDS, SHARES = 5, (0.25, 0.5, 0.75)
Floats = NDArray[np.float64]


def hardness(folder: Path, urls: list[str], known: list[str], new: list[str]) -> list[float]:
    cases = [{"prompt": text, "expected": "right"} for text in known]
    (folder / "cases.jsonl").write_text("".join(json.dumps(each) + "\n" for each in cases))
    (folder / "tokenpace.toml").write_text(routes(urls, ""))
    words = "pick t0 t1 --eval cases.jsonl --router router.json --requests 3 --db runs.db"
    subprocess.run([BINARY, *words.split()], cwd=folder, check=True, capture_output=True)
    with gateway(folder, routes(urls, 'complexity = { model = "router.json" }')) as client:
        for text in new:
            client.ask([said("user", text)])
        time.sleep(1)  # for the last records to be written
    return [record["complexity"] for record in sorted(stored(folder), key=lambda each: each["id"])]


def accuracy(scores: Floats, weak: Floats, strong: Floats, share: float) -> float:
    hardest = np.argsort(-scores, kind="stable")[: round(share * len(scores))]
    return float((weak.sum() + (strong - weak)[hardest].sum()) / len(scores))


def held_out(folder: Path) -> list[bool]:
    print("Complexity routing (recorded grades of Mixtral and GPT-4): MMLU, by held-out subjects")
    rows = {row["prompt"].strip(): row for row in labelled("mmlu-weak-strong.csv")}
    subjects = sorted({row["subject"] for row in rows.values()})

    def grade(request: Json, column: str) -> Json:
        row = rows.get(request["messages"][-1]["content"], {})
        return completion("That is right." if row.get(column) == "True" else "That is wrong.")

    scores: dict[str, float] = {}
    with (
        answering(lambda request: grade(request, "weak_correct")) as fast,
        answering(lambda request: grade(request, "strong_correct")) as slow,
    ):
        for fold in range(FOLDS):
            new = [text for text, row in rows.items() if row["subject"] in subjects[fold::FOLDS]]
            found = hardness(folder, [fast, slow], sorted(rows.keys() - set(new)), new)
            scores.update(zip(new, found, strict=True))
    ours = np.array([scores[text] for text in rows])
    length = np.array([len(text) for text in rows], float)
    weak, strong = (
        np.array([row[column] == "True" for row in rows.values()], float)
        for column in ("weak_correct", "strong_correct")
    )

    def figures(picked: NDArray[np.intp], share: float) -> Floats:
        one, other = weak[picked], strong[picked]
        chance = one.mean() + share * (other - one).mean()
        return np.array(
            [*(accuracy(by[picked], one, other, share) for by in (ours, length)), chance]
        )

    report("right: all to the weak; all to the strong", f"{weak.mean():.1%}; {strong.mean():.1%}")
    met = []
    for share in SHARES:
        own, by_length, chance = figures(np.arange(len(rows)), share)
        name, figure = (
            f"{share:.0%} to the strong: router; length; random",
            f"{own:.1%}; {by_length:.1%}; {chance:.1%}",
        )
        met.append(report(name, figure, "the best", own > max(by_length, chance)))
    of = np.array([row["subject"] for row in rows.values()])
    groups, dice = [np.flatnonzero(of == name) for name in subjects], np.random.default_rng(1)
    trials = []
    for _ in range(1000):
        picked = np.concatenate([groups[i] for i in dice.integers(len(groups), size=len(groups))])
        trials.append(np.mean([figures(picked, share) for share in SHARES], axis=0))
    for column, name in ((1, "length"), (2, "random")):
        low, high = np.percentile([100 * (each[0] - each[column]) for each in trials], [2.5, 97.5])
        report(f"its lead over {name}, 95% interval", f"{low:+.1f} to {high:+.1f} points")
    median, tail = cost_ms(folder / "router.json", list(rows))
    figure = f"{median:.3f}; {tail:.3f} ms"
    return [*met, report("a decision, p50; p99", figure, "under 0.1 ms", tail < 0.1)]
