"""Made-up facts about a chain of shops, so that answers can be graded."""

import itertools
import random
from dataclasses import dataclass

STARTS = ["Ash", "Bel", "Cor", "Dun", "Elm", "Fen", "Gil", "Hol", "Kir", "Lyn", "Mar", "Nor", "Oak"]
ENDS = ["ford", "ton", "wick", "by", "ham", "mouth", "field", "stead", "bury", "well"]
GOODS = ["lamps", "tents", "boots", "clocks", "kettles", "rugs", "kites", "drums", "hats", "maps"]


@dataclass
class Shop:
    town: str
    phone: int
    staff: int
    goods: str

    def __str__(self) -> str:
        return (
            f"The {self.town} shop sells {self.goods}, has {self.staff} staff,"
            f" and its phone extension is {self.phone}."
        )


def shops(count: int, seed: int) -> list[Shop]:
    chance = random.Random(seed)
    towns = chance.sample(["".join(pair) for pair in itertools.product(STARTS, ENDS)], count)
    return [
        Shop(town, chance.randrange(1000, 10000), chance.randrange(11, 99), chance.choice(GOODS))
        for town in towns
    ]


def handbook(count: int, seed: int) -> str:
    """About 28 tokens a shop."""
    return "\n".join(map(str, shops(count, seed)))
