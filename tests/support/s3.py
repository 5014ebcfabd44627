"""S3 servers on loopback, behind a switch that can cut them off."""

import contextlib
import json
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import uuid

import boto3
from botocore.config import Config

from tests.support.commands import eventually, free_port

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "writer",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
SLOW_DOWN = "503 Slow Down", "SlowDown"
DENIED = "403 Forbidden", "AccessDenied"


class S3:
    """Set `fault` to "outage", or to a status and a code with which to answer every PUT."""

    def __init__(self, port):
        self.fault = None
        self.refused = 0
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{port}",
            aws_access_key_id="writer",
            aws_secret_access_key="secret",
            region_name="us-east-1",
            config=Config(retries={"max_attempts": 0}),
        )
        self.switch = socketserver.ThreadingTCPServer(
            ("127.0.0.1", free_port()), lambda c, *_: self._relay(c, port)
        )
        self.switch.daemon_threads = True
        threading.Thread(target=self.switch.serve_forever, daemon=True).start()
        self.variables = CREDENTIALS | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.switch.server_address[1]}"
        }

    def new_bucket(self):
        name = f"b{uuid.uuid4().hex}"
        self.client.create_bucket(Bucket=name)
        return name

    def read(self, bucket, prefix):
        keys = self.client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", ())
        return [self.client.get_object(Bucket=bucket, Key=k["Key"])["Body"].read() for k in keys]

    def records(self, bucket, run):
        return [
            json.loads(x)
            for part in self.read(bucket, f"{run}/records/")
            for x in part.splitlines()
        ]

    def _relay(self, client, port):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            other = {client: server, server: client}
            for side in other:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for side in select.select(list(other), [], [])[0]:
                    data = side.recv(1 << 16)
                    fault = self.fault
                    if not data:
                        return
                    if fault == "outage":
                        self.refused += 1
                        return
                    if fault and side is client and data.startswith(b"PUT "):
                        self.refused += 1
                        body = f"<Error><Code>{fault[1]}</Code><Message>No</Message></Error>"
                        head = f"HTTP/1.1 {fault[0]}\r\nContent-Length: {len(body)}"
                        client.sendall(f"{head}\r\nConnection: close\r\n\r\n{body}".encode())
                        while client.recv(1 << 16):
                            pass
                        return
                    other[side].sendall(data)


def _seaweedfs_command(folder, port):
    keys = {"accessKey": "writer", "secretKey": "secret"}
    actions = ["Admin", "Read", "Write", "List"]
    identity = {"name": "writer", "credentials": [keys], "actions": actions}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = [
        f"-{part}.port{rpc}={free_port()}"
        for part in ("master", "volume", "filer")
        for rpc in ("", ".grpc")
    ]
    return [
        shutil.which("weed"),
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={folder}",
        "-s3",
        f"-s3.port={port}",
        f"-s3.port.grpc={free_port()}",
        f"-s3.config={folder}/s3.json",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=500",
        *ports,
    ]


@contextlib.contextmanager
def running(kind, folder):
    port = free_port()
    if kind == "seaweedfs":
        command = _seaweedfs_command(folder, port)
    else:
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as server,
    ):
        s3 = S3(port)

        def is_up():
            assert server.poll() is None, (folder / "log").read_text()[-2000:]
            with contextlib.suppress(Exception):
                return s3.client.put_object(Bucket=s3.new_bucket(), Key="probe", Body=b"x")

        try:
            eventually(is_up, seconds=90)
            yield s3
        finally:
            s3.switch.shutdown()
            server.kill()
