"""Times `POST /api/next` over HTTP, with 100,000 and with 1,000,000 flagged fields waiting.

    python -m benchmarks.review_queue [SMALL_DATABASE LARGE_DATABASE]

The stores are temporary SQLite files, unless two empty databases are given. Eight reviewers take
turns, each keeping the field that they were given, and the two sizes alternate.
"""

import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator

import httpx
import sqlalchemy as sa

from goodform.deployments.review.app import ReviewAccess, review_app
from goodform.records.record_json import from_json
from goodform.review import ReviewService
from goodform.review.store.tables import counters, items, records
from goodform.settings import Settings
from tests.support.review.desks import Desk, serving
from tests.support.review.runs import contract_and_schema, flag, invoice

SIZES = 100_000, 1_000_000
REVIEWERS = 8
FETCHES = 400
MOST_RATIO, MOST_MILLISECONDS = 2, 50

_PRIME = 1_000_003


def fill(service: ReviewService, size: int) -> None:
    """Copies one imported record and its one item, with risks in no order."""
    service.add_online(from_json(invoice("seed", {"/tax": flag()})), *contract_and_schema())
    numbers = sa.select(sa.cast(2, sa.BigInteger).label("n")).cte(recursive=True)
    numbers = numbers.union_all(sa.select(numbers.c.n + 1).where(numbers.c.n < size))
    n, key = numbers.c.n, sa.cast(numbers.c.n, sa.Text)
    risk = sa.cast(n * 611_953 % _PRIME, sa.Double) / _PRIME
    differences = {
        records: {"id": n, "source_key": key, "id_key": key},
        items: {"record_id": n, "rank": -risk},
    }
    with service.repository.database.writing() as connection:
        for table, changed in differences.items():
            seed = connection.execute(sa.select(table)).mappings().one()
            values = [changed.get(c.name, sa.literal(seed[c.name], c.type)) for c in table.c]
            connection.execute(table.insert().from_select(list(table.c), sa.select(*values)))
        connection.execute(counters.update().values(amount=counters.c.amount * size))


@contextlib.contextmanager
def client_of(database: str, size: int) -> Iterator[httpx.Client]:
    with contextlib.closing(ReviewService.open(database, sample=0)) as service:
        fill(service, size)
        app = review_app(service, ReviewAccess.of(Settings()))
        with serving(app) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            assert Desk(client, "counter").get("items", limit=1)["total"] == size
            yield client


def milliseconds_for_next(desk: Desk) -> float:
    started = time.perf_counter()
    record = desk.next()
    taken = time.perf_counter() - started
    desk.save(record, ("keep", "/tax"))
    return 1000 * taken


def main(*databases: str) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        locations = databases or [f"{folder}/{size}.sqlite3" for size in SIZES]
        clients = [
            stack.enter_context(client_of(location, size))
            for location, size in zip(locations, SIZES, strict=True)
        ]
        rounds = [
            [milliseconds_for_next(Desk(client, f"reviewer {n % REVIEWERS}")) for client in clients]
            for n in range(FETCHES)
        ]
    medians = []
    for size, times in zip(SIZES, zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(times))
        slow = statistics.quantiles(times, n=20)[-1]
        print(f"{size:,} waiting: median {medians[-1]:.1f} ms, 95th percentile {slow:.1f} ms")
    print(f"Ratio of the medians: {medians[1] / medians[0]:.2f}")
    if medians[1] > MOST_RATIO * medians[0] or medians[1] >= MOST_MILLISECONDS:
        sys.exit(f"The target is a ratio of at most {MOST_RATIO}, under {MOST_MILLISECONDS} ms.")


if __name__ == "__main__":
    main(*sys.argv[1:])
