"""--cluster with a real mpirun and Redis: ranks on separate hosts, faults, replicas and costs."""

import sys

from benchmarks.cluster import ranks, replicas
from benchmarks.common import run_parts

PARTS = {
    "rate": ranks.rate,
    "faults": ranks.faults,
    "merging": ranks.merging,
    "cache": replicas.cache,
    "limits": replicas.limits,
    "sharing": replicas.sharing,
}

sys.exit(run_parts(__doc__, PARTS))
