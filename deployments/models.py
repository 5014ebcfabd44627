"""The models that one endpoint serves."""

import re
from dataclasses import dataclass

from goodform.contracts.catalogue import Catalogue
from goodform.engine.vllm.spec import EngineSpec, plan_engine
from goodform.errors import ContractError, SettingsError
from goodform.model_files import ModelFiles
from goodform.settings import EngineSettings, Settings


@dataclass(frozen=True)
class ServedModel:
    name: str
    """What clients ask for."""
    deployment: str
    """The name of its Serve deployment."""
    spec: EngineSpec
    files: ModelFiles
    engine: EngineSettings


def plan_models(settings: Settings) -> list[ServedModel]:
    models = [
        _plan_model(name, model_settings)
        for name, model_settings in settings.for_each_model().items()
    ]
    names = {model.name for model in models}
    deployments = {model.deployment for model in models}
    if len(names) < len(models) or len(deployments) < len(models):
        raise SettingsError(
            "two models have the same name, or one that differs only in punctuation"
        )
    return models


def _plan_model(name: str | None, settings: Settings) -> ServedModel:
    """`name` is None where the settings have one `model`, and no table of `models`."""
    spec, files = plan_engine(settings)
    if name is None:
        return ServedModel(spec.name, "model", spec, files, settings.engine)
    deployment = "model-" + re.sub(r"[^\w.-]", "_", name)
    return ServedModel(name, deployment, spec, files, settings.engine)


def read_catalogue(models: list[ServedModel], settings: Settings) -> Catalogue:
    """The contracts to serve, each checked against the model that it would run on."""
    catalogue = Catalogue.read(settings.contracts) if settings.contracts else Catalogue()
    by_name = {model.name: model for model in models}
    for contract in catalogue:
        named = f"the contract {contract.name}@{contract.version}"
        model = by_name.get(contract.model or models[0].name)
        if not model:
            raise ContractError(
                f"{named} asks for the model '{contract.model}', which is not served; "
                "add it to `models`, or pass it as --model"
            )
        if settings.audit:
            model.spec.capabilities.check_can_audit(f"{named} would run on '{model.name}', but ")
    return catalogue
