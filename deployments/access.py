"""Who may call the endpoint."""

import hashlib
import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass

from goodform.errors import HttpError
from goodform.settings import Settings


@dataclass(frozen=True)
class ApiAccess:
    """Checks a request's API key or, where there are no keys, that it comes from this machine."""

    digests: tuple[bytes, ...]
    """Only digests of the keys reach the cluster."""
    open_to_all: bool

    @classmethod
    def of(cls, settings: Settings) -> "ApiAccess":
        digests = tuple(_digest(key.get_secret_value().encode()) for key in settings.api_keys)
        return cls(digests, settings.allow_unauthenticated)

    def check(self, headers: Mapping[str, str], client: str | None) -> None:
        """Raises HttpError."""
        if self.digests:
            if not self._has_valid_key(headers):
                raise HttpError(401, "invalid_api_key", "the API key is missing or wrong")
        # A Serve file chooses its own host, so the command's check at the start is not enough.
        elif not (self.open_to_all or is_loopback(client)):
            reason = "this endpoint has no API keys, and so serves only its own machine"
            raise HttpError(403, "loopback_only", reason)

    def _has_valid_key(self, headers: Mapping[str, str]) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else ""
        offered = [_digest(key.encode("latin-1")) for key in (bearer, headers.get("x-api-key", ""))]
        # Every pair is compared, so that the time taken does not show which key matched.
        matches = [hmac.compare_digest(given, known) for given in offered for known in self.digests]
        return any(matches)


def is_loopback(address: str | None) -> bool:
    try:
        parsed = ipaddress.ip_address(address or "")
    except ValueError:
        return address == "localhost"
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
