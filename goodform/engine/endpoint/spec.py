"""What a job or a replica needs to use an endpoint, settled before any document is sent."""

import asyncio
import importlib.util
from dataclasses import dataclass, replace

from pydantic import SecretStr

from goodform.engine.endpoint.abilities import Abilities, find_abilities
from goodform.engine.endpoint.address import Address
from goodform.engine.endpoint.transport import Limits, Transport
from goodform.engine.language_model import Capabilities
from goodform.errors import EndpointError, SettingsError, UsageError
from goodform.settings import Settings

_MAX_IMAGES = 8


@dataclass(frozen=True)
class EndpointSpec:
    address: Address
    limits: Limits
    abilities: Abilities
    threads = 0
    gpus = 0

    @property
    def name(self) -> str:
        return self.abilities.model

    @property
    def batch_size(self) -> int:
        return self.limits.concurrency

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            max_images=_MAX_IMAGES if self.abilities.images else 0,
            is_remote=True,
            takes_constraints=self.abilities.constraints != "none",
        )

    def carrying_its_key(self) -> "EndpointSpec":
        key = self.address.key()
        return (
            replace(self, address=replace(self.address, carried_key=SecretStr(key)))
            if key
            else self
        )


def plan_endpoint(address: Address, settings: Settings) -> EndpointSpec:
    """Asks the server what it can do. Raises UsageError if it can't be used."""
    if importlib.util.find_spec("ray") is None:
        raise UsageError("ray is not installed: install goodform with its `endpoint` extra")
    limits = Limits(
        settings.endpoint_concurrency, settings.endpoint_seconds, settings.request_seconds
    )

    async def probe() -> Abilities:
        transport = Transport(address, limits)
        try:
            return await find_abilities(transport, settings.model)
        finally:
            await transport.close()

    try:
        return EndpointSpec(address, limits, asyncio.run(probe()))
    except EndpointError as cause:
        raise SettingsError(str(cause)) from None
