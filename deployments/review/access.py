"""Who may review, and from where."""

import getpass
import hashlib
import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from goodform.deployments.access import is_loopback
from goodform.errors import HttpError, SettingsError
from goodform.settings import Settings


@dataclass(frozen=True)
class ReviewAccess:
    """The reviewers' tokens, and the checks that keep other sites and machines out."""

    digests: tuple[tuple[str, str], ...]
    """Each reviewer's name, with the digest of the token."""
    hosts: tuple[str, ...]
    lease_seconds: float

    @classmethod
    def of(cls, settings: Settings) -> "ReviewAccess":
        tokens = {name: token.get_secret_value() for name, token in settings.reviewers.items()}
        if len(set(tokens.values())) < len(tokens):
            raise SettingsError("two reviewers have the same token; give each their own")
        if not all(name.strip() for name in tokens):
            raise SettingsError("a reviewer has no name")
        hosts = tuple(_host_in(host) or host for host in (settings.host, *settings.review_hosts))
        digests = tuple((name, digest(token)) for name, token in tokens.items())
        return cls(digests, hosts, settings.review_lease_seconds)

    def name_for(self, offered: str) -> str | None:
        """The reviewer whose token has this digest."""
        names = [name for name, known in self.digests if hmac.compare_digest(known, offered)]
        return names[0] if names else None

    def check(self, method: str, headers: Mapping[str, str], client: str | None) -> None:
        """What every request must pass, signed in or not. Raises HttpError."""
        is_relayed = any(name in headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
        if not self.digests and (is_relayed or not is_loopback(client)):
            reason = "this queue has no `reviewers` setting, and so serves only its own machine"
            raise HttpError(403, "loopback_only", reason)
        host = headers.get("host", "")
        if not self._is_allowed_host(_host_in(host)):
            reason = "this host name is not allowed; add it to the `review_hosts` setting"
            raise HttpError(403, "unknown_host", reason)
        if method in ("GET", "HEAD"):
            return
        origin = headers.get("origin", f"//{host}").partition("//")[2]
        site = headers.get("sec-fetch-site")
        # A proxy may have rewritten Host, so Sec-Fetch-Site decides where a browser sends it.
        is_same_origin = site in ("same-origin", "none") if site else origin == host
        if not is_same_origin:
            raise HttpError(403, "cross_site", "requests from other sites are refused")
        # No form can send this type, and no other site's script may without our consent.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HttpError(415, "not_json", "the Content-Type must be application/json")

    def _is_allowed_host(self, host: str) -> bool:
        # Another site can point a name of its own at this machine, but never an address.
        try:
            ipaddress.ip_address(host)
        except ValueError:
            return bool(host) and host in ("localhost", *self.hosts)
        return bool(self.digests) or is_loopback(host)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def local_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "reviewer"


def _host_in(authority: str) -> str:
    if "@" in authority:
        return ""
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""
