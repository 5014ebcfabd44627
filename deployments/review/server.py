"""Serves one run's queue by itself, with no Ray."""

import contextlib
import socket
import threading
from collections.abc import Callable

import uvicorn

from goodform import telemetry
from goodform.deployments.access import is_loopback
from goodform.deployments.review.app import ReviewAccess, review_app
from goodform.errors import SettingsError
from goodform.review import ReviewService
from goodform.review.watching import DecisionWatcher
from goodform.settings import Settings


def serve_run(
    run: str,
    port: int,
    settings: Settings,
    say: Callable[[str], None],
    update_report: Callable[[], bool],
) -> None:
    """`update_report` is called after new decisions, until it returns True."""
    host = settings.host
    access = ReviewAccess.of(settings)
    if not (is_loopback(host) or access.digests):
        raise SettingsError(
            f"other machines could reach {host}, so reviewers must sign in: set "
            """GOODFORM_REVIEWERS='{"NAME": "TOKEN"}'"""
        )
    stop = threading.Event()
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_listening(host, port))
        telemetry.start(settings, "command")
        service = ReviewService.of_run(run, settings.database, settings.review_sample)
        stack.callback(service.close)
        # The last report reads the store, and so goes before that is closed.
        stack.callback(telemetry.stop)
        telemetry.watch_reviews(
            lambda: [telemetry.ReviewFigures(*row) for row in service.by_contract()]
        )
        assert service.sync
        follower = threading.Thread(target=service.sync.follow, args=[stop], daemon=True)
        follower.start()
        watcher = DecisionWatcher(service.repository, update_report)
        threading.Thread(target=watcher.follow, args=[stop], daemon=True).start()
        config = uvicorn.Config(
            review_app(service, access),
            log_level="warning",
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
        name = f"[{host}]" if ":" in host else host
        say(f"Decisions are kept in {service.repository.database.name}.")
        say(f"Review at http://{name}:{listener.getsockname()[1]}/ (Ctrl-C stops it).")
        try:
            uvicorn.Server(config).run([listener])
        finally:
            stop.set()
            follower.join(5)
            watcher.catch_up()


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as cause:
        raise SettingsError(f"can't listen on {host}:{port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
