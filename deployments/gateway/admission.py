"""Admits requests to a model by their weight, and always leaves room for lighter ones."""

import contextlib
from collections.abc import Iterator

from goodform.errors import HttpError


class Admission:
    """Serve's own limit counts every request as one, and misses those on their way to a replica."""

    def __init__(self, places: int, batch_size: int) -> None:
        """`places` is what all the model's replicas and its queue can hold."""
        self._free = places
        self._batch_size = batch_size

    def check(self, weight: int = 1) -> None:
        """Raises HttpError. A request may take half of the free places, rounded up."""
        if 2 * self._places_for(weight) - 1 > self._free:
            raise overloaded()

    @contextlib.contextmanager
    def holding(self, weight: int) -> Iterator[None]:
        self.check(weight)
        self._free -= self._places_for(weight)
        try:
            yield
        finally:
            self._free += self._places_for(weight)

    def _places_for(self, weight: int) -> int:
        """No request gets more of the engine than a batch, so an idle model admits any."""
        return min(weight, self._batch_size)


def overloaded() -> HttpError:
    return HttpError(429, "overloaded", "the model's queue is full; try again")
