import pytest
from hypothesis import given
from hypothesis import strategies as st

from goodform.telemetry.aggregator import (
    RETIRE_SECONDS,
    SILENT_SECONDS,
    MetricAggregator,
    MetricValues,
    Snapshot,
)

KEY = ("name", ())


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def snapshot(source, count, *, is_last=False):
    return Snapshot(source, count, MetricValues({KEY: (count, 1)}, {KEY: 3}), is_last)


def test_processes_add_up_and_late_snapshots_are_passed_over():
    aggregator = MetricAggregator()
    for source, count in [("a", 1), ("a", 5), ("b", 2), ("a", 5), ("a", 3)]:
        aggregator.add(snapshot(source, count))
    assert aggregator.total() == MetricValues({KEY: (7, 2)}, {KEY: 6})


def test_a_process_that_ends_keeps_its_counts_and_loses_its_levels(clock):
    aggregator = MetricAggregator(clock)
    aggregator.add(snapshot("killed", 5))
    aggregator.add(snapshot("stopped", 2, is_last=True))
    assert aggregator.total() == MetricValues({KEY: (7, 2)}, {KEY: 3})
    clock.now += SILENT_SECONDS
    assert aggregator.total() == MetricValues({KEY: (7, 2)})
    aggregator.add(snapshot("killed", 6))
    assert aggregator.total() == MetricValues({KEY: (8, 2)}, {KEY: 3})


def test_a_copy_does_not_revive_the_dead_on_a_node_with_another_clock(clock):
    hub, gateway = MetricAggregator(clock), MetricAggregator(lambda: -5000)
    hub.add(snapshot("dead", 5))
    clock.now += SILENT_SECONDS
    hub.add(snapshot("alive", 1))
    gateway.merge(hub.state())
    assert gateway.total() == MetricValues({KEY: (6, 2)}, {KEY: 3})


def test_the_long_dead_are_folded_together_and_counted_once(clock):
    hub, gateway = MetricAggregator(clock), MetricAggregator(clock)
    for source in "abc":
        hub.add(snapshot(source, 5))
    gateway.merge(hub.state())
    clock.now += RETIRE_SECONDS + 1
    hub.retire()
    hub.merge(gateway.state())
    gateway.merge(hub.state())
    for aggregator in (hub, gateway):
        assert (aggregator.state().aged, aggregator.total()) == ((), MetricValues({KEY: (15, 3)}))


def test_the_latest_result_stands_after_its_process_has_gone(clock):
    aggregator = MetricAggregator(clock)
    for source, result in [("new", (200, 0.7)), ("old", (100, 0.9))]:
        aggregator.add(Snapshot(source, 0, MetricValues(results={KEY: result}), is_last=True))
    clock.now += RETIRE_SECONDS + 1
    aggregator.retire()
    assert aggregator.total().results == {KEY: (200, 0.7)}


@given(st.lists(st.sampled_from(["work", "replica dies", "hub dies", "gateway dies", "an hour"])))
def test_gateways_show_the_true_count_whatever_restarts(happenings):
    clock = Clock()
    hub, gateways = MetricAggregator(clock), [MetricAggregator(clock), MetricAggregator(clock)]
    replica = replica_count = truth = 0
    for happening in happenings:
        if happening == "work":
            replica_count += 1
            truth += 1
        elif happening == "replica dies":
            replica += 1
            replica_count = 0
        elif happening == "hub dies":
            hub = MetricAggregator(clock)
        elif happening == "gateway dies":
            gateways = [gateways[1], MetricAggregator(clock)]
        else:
            clock.now += RETIRE_SECONDS + 1
        hub.add(
            Snapshot(str(replica), int(clock.now) + truth, MetricValues({KEY: (replica_count,)}))
        )
        hub.retire()
        for gateway in gateways:
            hub.merge(gateway.state())
            gateway.merge(hub.state())
            assert gateway.total().counts == {KEY: (truth,)}
