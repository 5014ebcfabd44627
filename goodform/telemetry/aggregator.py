"""Adds up the metrics of many processes, which come and go.

Snapshots are cumulative and numbered, so they may be lost, repeated or late. Ledgers merge in the
same way, which lets any copy refill one that was lost.
"""

import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from goodform.telemetry.catalog import Metric

SILENT_SECONDS = 10
"""After this, a process's levels no longer count."""
RETIRE_SECONDS = 3600
"""After this, its counts join those of all that went before, and it is not heard again."""

_REMEMBERED_SOURCES = 1000

Series: TypeAlias = tuple[str, tuple[tuple[str, str], ...]]


def series(metric: Metric, labels: Iterable[str]) -> Series:
    return metric.name, tuple(zip(metric.labels, labels, strict=True))


@dataclass(frozen=True)
class MetricValues:
    counts: dict[Series, tuple[float, ...]] = field(default_factory=dict)
    """A counter's value, or a histogram's sum and then the count in each bucket."""
    levels: dict[Series, float] = field(default_factory=dict)
    results: dict[Series, tuple[float, float]] = field(default_factory=dict)
    """When each was found, and its value."""


@dataclass(frozen=True)
class Snapshot:
    source: str
    number: int
    values: MetricValues
    is_last: bool = False


@dataclass(frozen=True)
class RetiredTotals:
    values: MetricValues = field(default_factory=MetricValues)
    count: int = 0
    sources: tuple[str, ...] = ()
    """The most recent ones."""


@dataclass(frozen=True)
class AggregatorState:
    """It holds ages rather than times, since the nodes' clocks may differ."""

    aged: tuple[tuple[Snapshot, float], ...]
    retired: RetiredTotals


class MetricAggregator:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._heard: dict[str, tuple[Snapshot, float]] = {}
        self._retired = RetiredTotals()

    def add(self, snapshot: Snapshot, age: float = 0) -> None:
        known = self._heard.get(snapshot.source)
        if snapshot.number > known[0].number if known else self._is_new(snapshot.source):
            self._heard[snapshot.source] = snapshot, self._clock() - age

    def merge(self, copy: AggregatorState) -> None:
        if copy.retired.count > self._retired.count:
            self._retired = copy.retired
            self._heard = {s: heard for s, heard in self._heard.items() if self._is_new(s)}
        for snapshot, age in copy.aged:
            self.add(snapshot, age)

    def copy(self) -> AggregatorState:
        now = self._clock()
        return AggregatorState(
            tuple((s, now - heard) for s, heard in self._heard.values()), self._retired
        )

    def retire(self) -> None:
        """Keeps the ledger small. Of ledgers that merge, only one may do this."""
        if gone := [snapshot for snapshot, age in self.copy().aged if age > RETIRE_SECONDS]:
            before = self._retired
            values = _sum([(before.values, False), *((each.values, False) for each in gone)])
            sources = (*before.sources, *(each.source for each in gone))
            self._retired = RetiredTotals(
                values, before.count + len(gone), sources[-_REMEMBERED_SOURCES:]
            )
            for snapshot in gone:
                del self._heard[snapshot.source]

    def total(self) -> MetricValues:
        own = ((s.values, age < SILENT_SECONDS and not s.is_last) for s, age in self.copy().aged)
        return _sum([(self._retired.values, False), *own])

    def _is_new(self, source: str) -> bool:
        return source not in self._retired.sources


def _sum(tallies: Iterable[tuple[MetricValues, bool]]) -> MetricValues:
    total = MetricValues()
    for values, is_alive in tallies:
        for key, counts in values.counts.items():
            pairs = itertools.zip_longest(total.counts.get(key, ()), counts, fillvalue=0)
            total.counts[key] = tuple(a + b for a, b in pairs)
        for key, result in values.results.items():
            total.results[key] = max(result, total.results.get(key, result))
        for key, level in values.levels.items() if is_alive else ():
            total.levels[key] = total.levels.get(key, 0) + level
    return total
