"""Adds up the metrics of many processes, which come and go.

Snapshots are cumulative and numbered, so it does no harm if they are lost, repeated or late.
Aggregators merge in the same way, so any one of them can refill another that was restarted.
"""

import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from goodform.telemetry.catalog import Metric

SILENT_SECONDS = 10
"""Once a process has been silent this long, its levels no longer count."""
RETIRE_SECONDS = 3600
"""Once it has been silent this long, its counts join the retired totals and it is ignored."""

_REMEMBERED_SOURCES = 1000

Series: TypeAlias = tuple[str, tuple[tuple[str, str], ...]]
"""A metric's name, and the name and value of each of its labels."""


def series(metric: Metric, labels: Iterable[str]) -> Series:
    return metric.name, tuple(zip(metric.labels, labels, strict=True))


@dataclass(frozen=True)
class MetricValues:
    """The value of each series, for one process or for several together."""

    counts: dict[Series, tuple[float, ...]] = field(default_factory=dict)
    """A counter's value, or a histogram's sum and then the count in each bucket."""
    levels: dict[Series, float] = field(default_factory=dict)
    results: dict[Series, tuple[float, float]] = field(default_factory=dict)
    """When each evaluation's result was recorded, and its value."""


@dataclass(frozen=True)
class Snapshot:
    """All that one process has recorded since it started."""

    source: str
    number: int
    values: MetricValues
    is_last: bool = False


@dataclass(frozen=True)
class RetiredTotals:
    """The sum of the processes that ended long ago."""

    values: MetricValues = field(default_factory=MetricValues)
    count: int = 0
    sources: tuple[str, ...] = ()
    """The most recently retired processes, whose late snapshots must not count again."""


@dataclass(frozen=True)
class AggregatorState:
    """All that an aggregator knows, for another to merge."""

    aged: tuple[tuple[Snapshot, float], ...]
    """Each process's latest snapshot, with its age. Times won't do, since clocks differ."""
    retired: RetiredTotals


class MetricAggregator:
    """Keeps the latest snapshot of each process, and gives their total."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._heard: dict[str, tuple[Snapshot, float]] = {}
        self._retired = RetiredTotals()

    def add(self, snapshot: Snapshot, age: float = 0) -> None:
        if self._is_news(snapshot):
            self._heard[snapshot.source] = snapshot, self._clock() - age

    def merge(self, other: AggregatorState) -> None:
        if other.retired.count > self._retired.count:
            self._retired = other.retired
            for source in other.retired.sources:
                self._heard.pop(source, None)
        for snapshot, age in other.aged:
            self.add(snapshot, age)

    def state(self) -> AggregatorState:
        now = self._clock()
        aged = tuple((snapshot, now - heard) for snapshot, heard in self._heard.values())
        return AggregatorState(aged, self._retired)

    def retire(self) -> None:
        """Sums up the long silent processes. Of aggregators that merge, only one may do this."""
        gone = [snapshot for snapshot, age in self.state().aged if age > RETIRE_SECONDS]
        if not gone:
            return
        before = self._retired
        values = _sum_without_levels([before.values, *(snapshot.values for snapshot in gone)])
        sources = (*before.sources, *(snapshot.source for snapshot in gone))
        count = before.count + len(gone)
        self._retired = RetiredTotals(values, count, sources[-_REMEMBERED_SOURCES:])
        for snapshot in gone:
            del self._heard[snapshot.source]

    def total(self) -> MetricValues:
        aged = self.state().aged
        each_process = [snapshot.values for snapshot, _ in aged]
        total = _sum_without_levels([self._retired.values, *each_process])
        for snapshot, age in aged:
            if age < SILENT_SECONDS and not snapshot.is_last:
                for key, level in snapshot.values.levels.items():
                    total.levels[key] = total.levels.get(key, 0) + level
        return total

    def _is_news(self, snapshot: Snapshot) -> bool:
        if snapshot.source in self._heard:
            known, _ = self._heard[snapshot.source]
            return snapshot.number > known.number
        return snapshot.source not in self._retired.sources


def _sum_without_levels(parts: Iterable[MetricValues]) -> MetricValues:
    """Counts add up, and of results the latest stands."""
    total = MetricValues()
    for part in parts:
        for key, counts in part.counts.items():
            pairs = itertools.zip_longest(total.counts.get(key, ()), counts, fillvalue=0)
            total.counts[key] = tuple(a + b for a, b in pairs)
        for key, result in part.results.items():
            total.results[key] = max(result, total.results.get(key, result))
    return total
