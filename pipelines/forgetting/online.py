"""Forgets records in an endpoint's store, whether or not the endpoint is running."""

import contextlib
from collections.abc import Collection

from goodform.errors import InputError
from goodform.review import Forgotten, ReviewService, forgetting
from goodform.review.store.database import parse_location, public_name
from goodform.review.store.link import is_missing


def forget_online(database: str, ids: Collection[str]) -> Forgotten:
    """Raises InputError, and changes nothing, if an id is unknown."""
    if is_missing(database):
        raise InputError(f"there is no review store at {public_name(parse_location(database))}")
    with contextlib.closing(ReviewService.open(database)) as service:
        store = service.repository
        if unknown := forgetting.unknown_ids(store, ids):
            is_in_a_run = forgetting.other_queues_with(store, unknown)
            advice = (
                "; a run in that store has one, so name the run's folder" if is_in_a_run else ""
            )
            queue = f"the endpoint's queue in {store.database.name}"
            raise forgetting.unknown_id_error(queue, unknown, advice)
        return service.forget(ids)
