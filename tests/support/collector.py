"""Rotel, an OTLP collector that shares no code with the SDK that we send with."""

import contextlib
import socket
import subprocess

from tests.support.commands import eventually, free_port
from tests.support.monitoring import otlp_receiver, program

COLLECTOR = "rotel-agent"
ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"


@contextlib.contextmanager
def behind_a_collector(protocol="http/protobuf"):
    """A receiver that gets only what the collector has accepted and passed on."""
    command = program(COLLECTOR)
    ports = {"grpc": free_port(), "http/protobuf": free_port()}
    with otlp_receiver("grpc") as receiver:
        arguments = [
            f"--otlp-grpc-endpoint=127.0.0.1:{ports['grpc']}",
            f"--otlp-http-endpoint=127.0.0.1:{ports['http/protobuf']}",
            f"--otlp-exporter-endpoint={receiver.variables[ENDPOINT]}",
        ]
        with subprocess.Popen([command, "start", *arguments], env={}) as process:

            def listens():
                assert process.poll() is None, "the collector did not start"
                with socket.socket() as probe:
                    return not probe.connect_ex(("127.0.0.1", ports[protocol]))

            try:
                eventually(listens)
                receiver.variables |= {
                    ENDPOINT: f"http://127.0.0.1:{ports[protocol]}",
                    "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
                }
                yield receiver
            finally:
                process.kill()
