"""The boto3 client, with the settings that a driver passes on to its workers."""

import functools
import os
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore.config import Config

ClientOptions = tuple[tuple[str, str], ...]

_CHECKSUM_OPTIONS = ("request_checksum_calculation", "response_checksum_validation")
# A path carries these variables' values to workers, whose environment may lack them.
_VARIABLES = {
    "endpoint_url": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "region_name": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "aws_access_key_id": ("AWS_ACCESS_KEY_ID",),
    "aws_secret_access_key": ("AWS_SECRET_ACCESS_KEY",),
    "aws_session_token": ("AWS_SESSION_TOKEN",),
    **{option: (f"AWS_{option.upper()}",) for option in _CHECKSUM_OPTIONS},
}
_AWS_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu")


def options_from_variables() -> ClientOptions:
    """The client's options, each from the first of its variables that is set."""
    options: dict[str, str] = {}
    for option, names in _VARIABLES.items():
        for name in names:
            if value := os.environ.get(name):
                options.setdefault(option, value)
    return tuple(options.items())


@functools.cache
def client(options: ClientOptions) -> Any:
    arguments: dict[str, Any] = dict(options)
    checksums = {name: arguments.pop(name) for name in _CHECKSUM_OPTIONS if name in arguments}
    core = botocore.session.get_session()
    session = boto3.Session(botocore_session=core)
    s3 = session.client("s3", config=_config(checksums), **arguments)
    # AWS keeps boto's defaults, since a bucket with Object Lock refuses a write without a checksum.
    if (urlsplit(s3.meta.endpoint_url).hostname or "").endswith(_AWS_DOMAINS):
        return s3
    # By default boto adds a CRC32 to each write, over TLS in a trailer that other stores refuse or
    # keep as part of the file. Without it, the signature covers the content.
    profile = core.get_scoped_config()
    for name in _CHECKSUM_OPTIONS:
        checksums.setdefault(name, os.environ.get(f"AWS_{name.upper()}") or profile.get(name))
    chosen = {name: value or "when_required" for name, value in checksums.items()}
    return session.client("s3", config=_config(chosen), **arguments)


def _config(checksums: dict[str, Any]) -> Config:
    return Config(
        retries={"mode": "standard", "max_attempts": 3},
        connect_timeout=10,
        read_timeout=60,
        max_pool_connections=32,
        **checksums,
    )
