"""What the benchmarks of `explain` share: the simulator's noise, and a check against the truth."""

import math

from benchmarks.common import report

JITTER = 0.1
NOISE = math.exp(JITTER**2 / 2)  # the mean of the simulator's lognormal factor


def within(name: str, found: float, truth: float, share: float) -> bool:
    error = found / truth - 1
    figure = f"{found:.0f} ms, {error:+.1%}"
    return report(
        f"{name}, truly {truth:.0f} ms", figure, f"within {share:.0%}", abs(error) <= share
    )
