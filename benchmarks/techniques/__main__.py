"""What each of the gateway's techniques buys: the same requests with it off and on."""

import sys

from benchmarks.common import run_parts
from benchmarks.techniques import caches, complexity, compression, lanes, prefixes, split, together

sys.exit(
    run_parts(
        __doc__,
        {
            "affinity": prefixes.affinity,
            "affinity-real": prefixes.affinity_for_real,
            "markers": prefixes.markers,
            "warm": prefixes.keep_warm,
            "exact": caches.exact,
            "semantic": caches.semantic,
            "complexity": complexity.held_out,
            "compression": compression.tool_results,
            "cascade": lanes.cascade,
            "batch": lanes.batch,
            "split": split.bodies,
            "together": together.simulated,
            "together-real": together.for_real,
        },
    )
)
