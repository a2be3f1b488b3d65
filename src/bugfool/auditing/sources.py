"""The labelled inputs of an audit, and the order in which it takes them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from torch import Tensor


class Source(NamedTuple):
    name: str
    truth: int
    read: Callable[[], Tensor]  # the input as the model gets it, as stored values


@dataclass(frozen=True)
class Sources:
    """`origin` names their folder or data set. `unreadable` counts the inputs among the files `left_out`."""

    origin: str
    items: Sequence[Source]
    left_out: dict[str, str] = field(default_factory=dict)
    unreadable: int = 0


def stratified(sources: Sequence[Source], seed: int) -> list[Source]:
    """A random order, of which any first part has each class in proportion to its share."""
    random, classes, placed = Random(seed), defaultdict(list), []
    for source in sources:
        classes[source.truth].append(source)
    for members in classes.values():
        random.shuffle(members)
        offset = random.random()
        placed += [((rank + offset) / len(members), source) for rank, source in enumerate(members)]
    return [source for _, source in sorted(placed, key=lambda pair: pair[0])]
