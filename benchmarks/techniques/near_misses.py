"""Pairs of questions that are worded alike, and need different answers."""

import itertools
from collections.abc import Iterator

FRAMES = ["{}?", "Hello, quick question: {}? Thanks in advance.", "I have looked everywhere. {}"]
SWAPS = {
    "number": [
        ("what is the fee to send {} dollars", "5 50 500 5.50 five fifty"),
        ("is order {} on its way", "1042 1024 A17 A71"),
        ("what happened in {}", "1914 1941 2020"),
    ],
    "negation": [
        ("which cards {} accepted abroad", "are|are not"),
        ("why {} I log in", "can|can't"),
        ("can I pay {} a PIN", "with|without"),
        ("why is my card {} declined", "always|never"),
        ("what if I {} verify my identity", "do|don't"),
        ("is there {} fee for this", "a|no"),
    ],
    "opposite": [
        ("how do I {} two-factor login", "enable disable"),
        ("how do I {} my card", "freeze unfreeze"),
        ("how can I {} my limit", "raise lower"),
        ("turn notifications {}", "on off"),
        ("should I {} shares now", "buy sell"),
        ("how do I {} the bolt", "tighten loosen"),
        ("is the flat {} at night", "noisy quiet"),
        ("how do I make the screen {}", "brighter dimmer"),
        ("do I pay {} the delivery", "before after"),
    ],
    "name": [
        ("does my card work in {}", "France Austria Australia france austria"),
        ("send the report to {}", "Ann Anna Omar omar ann"),
        ("{} is the phone that I have, so will the app run", "Samsung Nokia"),
        ("how do I install {}", "numpy scipy Postgres MySQL"),
    ],
}
ORDERS = [
    ("convert {} to {}", "euros pounds yen"),
    ("flights from {} to {}", "London Paris rome"),
    ("is {} faster than {}", "Rust Go java"),
    ("did {} pay {}", "Ann Omar"),
    ("what is {} divided by {}", "12 4"),
    ("move money from {} to {}", "savings checking"),
]


def pairs() -> Iterator[tuple[str, str, str]]:
    """Each with its kind."""
    for frame in FRAMES:
        for kind, rows in SWAPS.items():
            for text, words in rows:
                choices = words.split("|" if "|" in words else " ")
                for one, other in itertools.permutations(choices, 2):
                    if one.lower() != other.lower():
                        yield kind, frame.format(text.format(one)), frame.format(text.format(other))
        for text, words in ORDERS:
            for one, other in itertools.permutations(words.split(), 2):
                ways = text.format(one, other), text.format(other, one)
                yield "order", frame.format(ways[0]), frame.format(ways[1])
