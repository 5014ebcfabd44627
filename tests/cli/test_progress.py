from collections import Counter
from types import SimpleNamespace

from goodform.cli import console


def lines_after(monkeypatch, capsys, total, *parts):
    """Each part is the second at which it is done, and its statuses."""
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(console, "time", clock)
    with console.progress(total, 0) as advance:
        for second, statuses in parts:
            clock.monotonic = lambda second=second: second
            advance(Counter(statuses))
    return capsys.readouterr().err.splitlines()


def test_no_estimate_counts_the_models_start(monkeypatch, capsys):
    parts = (1, {"failed": 10}), (600, {"ok": 10}), (620, {"ok": 19, "review": 1})
    assert lines_after(monkeypatch, capsys, 100, *parts) == [
        "10/100 documents, 0 flagged, 10 failed",
        "20/100 documents, 0 flagged, 10 failed",
        "40/100 documents, 1.00 a second, 0:01:00 left, 1 flagged, 10 failed",
    ]


def test_a_job_that_is_too_short_for_an_estimate_ends_with_its_overall_rate(monkeypatch, capsys):
    assert lines_after(monkeypatch, capsys, 10, (20, {"ok": 10})) == [
        "10/10 documents, 0.50 a second, 0:00:00 left, 0 flagged, 0 failed"
    ]
