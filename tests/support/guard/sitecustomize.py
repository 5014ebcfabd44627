"""Loaded by every Python process of a tested command. Blocks and notes any look outside."""

import os
import sys

_LOCAL = ("127.", "::1", "::ffff:127.", "localhost", "0.0.0.0")


def _audit(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo" and arguments[0]:
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if not host.startswith(_LOCAL):
        with open(os.environ["OUTSIDE_CONTACTS"], "a") as log:  # noqa: PTH123
            log.write(f"{host} from {sys.orig_argv[:3]}\n")
        raise OSError(f"the tests allow no contact with {host}")


sys.addaudithook(_audit)

# Python then finds no such package, as if it were not installed.
sys.modules.update(dict.fromkeys(os.environ.get("NOT_INSTALLED", "").split()))
