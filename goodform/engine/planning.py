"""Settles which model a command uses: one that goodform runs, or one behind an endpoint."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from goodform.contracts.learnt import Learnt
from goodform.engine.endpoint.address import Address
from goodform.engine.endpoint.model import EndpointModel
from goodform.engine.endpoint.spec import EndpointSpec, plan_endpoint
from goodform.engine.engine import Engine
from goodform.engine.grammars import SharedCache
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import ContractError
from goodform.model_files import ModelFiles
from goodform.settings import Settings

ModelSpec: TypeAlias = EngineSpec | EndpointSpec
RunningModel: TypeAlias = Engine | EndpointModel
EnginePlanner: TypeAlias = Callable[[Settings], tuple[EngineSpec, ModelFiles]]

_NOT_RECORDED = ("hf_token",)


@dataclass(frozen=True)
class LocalModel:
    spec: EngineSpec
    files: ModelFiles

    def identity(self) -> str:
        return self.files.identity()

    def manifest_entry(self) -> dict[str, Any]:
        return {"name": self.spec.name, "revision": self.spec.revision}

    def recorded_settings(self) -> dict[str, Any]:
        arguments = self.spec.arguments.items()
        vllm = {name: value for name, value in arguments if name not in _NOT_RECORDED}
        return {"engine": {"vllm": vllm, "speculate": self.spec.speculates}}

    def notes(self) -> list[str]:
        device = self.spec.device.upper()
        return [f"Running {self.spec.name} on the {device}, once it has been fetched."]

    def fetch(self) -> int:
        """Fetches its weights, and returns the bytes of main memory that one engine needs."""
        self.spec.fetch_weights(self.files)
        return self.spec.least_memory(self.files)

    def only_for(self, learnt: Learnt | None) -> "LocalModel":
        return replace(self, spec=self.spec.only_for(learnt, self.files))


@dataclass(frozen=True)
class RemoteModel:
    spec: EndpointSpec

    def identity(self) -> str:
        """Without the URL, so that a run goes on after its server has moved."""
        return f"{self.spec.name} at an endpoint"

    def manifest_entry(self) -> dict[str, Any]:
        abilities = self.spec.abilities
        found = {name: getattr(abilities, name) for name in ("constraints", "logprobs", "images")}
        return {
            "name": self.spec.name,
            "revision": None,
            "endpoint": self.spec.address.url,
            **found,
        }

    def recorded_settings(self) -> dict[str, Any]:
        return {}

    def notes(self) -> list[str]:
        abilities = self.spec.abilities
        sent = f"Sending documents to {self.spec.name} at {self.spec.address.url}."
        return [f"{sent} {abilities.summary()}", *abilities.losses()]

    def fetch(self) -> int:
        return 0

    def only_for(self, learnt: Learnt | None) -> "RemoteModel":
        if learnt:
            raise ContractError(
                "the contract has an adapter, which an endpoint can't load; leave out --endpoint"
            )
        return self


PlannedModel: TypeAlias = LocalModel | RemoteModel


def plan_model(settings: Settings, plan_engine: EnginePlanner) -> PlannedModel:
    if settings.endpoint:
        return RemoteModel(plan_endpoint(Address(settings.endpoint), settings))
    return LocalModel(*plan_engine(settings))


def plan_second_model(settings: Settings, plan_engine: EnginePlanner) -> PlannedModel:
    """The one that the `escalate` setting names."""
    if settings.escalate_endpoint:
        address = Address.for_escalation(settings)
        return RemoteModel(plan_endpoint(address, settings.for_escalation()))
    return LocalModel(*plan_engine(settings.for_escalation()))


async def start_model(spec: ModelSpec, shared: SharedCache) -> RunningModel:
    if isinstance(spec, EndpointSpec):
        return EndpointModel(spec)
    return await Engine.start(spec, shared)
