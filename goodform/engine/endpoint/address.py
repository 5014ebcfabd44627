"""Where an endpoint is, and the key that it takes."""

import ipaddress
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import SecretStr

from goodform.errors import SettingsError
from goodform.settings import Settings

KEY_VARIABLE = "GOODFORM_ENDPOINT_KEY"
ESCALATION_KEY_VARIABLE = "GOODFORM_ESCALATE_ENDPOINT_KEY"


@dataclass(frozen=True)
class Address:
    url: str
    key_variable: str = KEY_VARIABLE
    carried_key: SecretStr | None = None
    """For the nodes of a user's cluster, which don't have this shell's variables."""

    @classmethod
    def for_escalation(cls, settings: Settings) -> "Address":
        """The first endpoint's key is never sent to another host."""
        assert settings.escalate_endpoint
        urls = map(urlsplit, filter(None, [settings.endpoint, settings.escalate_endpoint]))
        hosts = {(url.scheme, url.hostname) for url in urls}
        has_its_own_key = len(hosts) > 1 or os.environ.get(ESCALATION_KEY_VARIABLE)
        variable = ESCALATION_KEY_VARIABLE if has_its_own_key else KEY_VARIABLE
        return cls(settings.escalate_endpoint, variable)

    def key(self) -> str:
        """Empty if there is none."""
        if self.carried_key:
            return self.carried_key.get_secret_value()
        key = os.environ.get(self.key_variable, "").strip()
        # The HTTP library's own error would quote it.
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{self.key_variable} holds a character that no key can have")
        return key

    @property
    def is_on_this_machine(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost"
        # vLLM prints its URL with 0.0.0.0.
        return address.is_loopback or address.is_unspecified
