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
    spec: EngineSpec
    files: ModelFiles
    engine: EngineSettings


def plan_models(settings: Settings) -> list[ServedModel]:
    models = []
    for name, own in settings.for_each_model().items():
        spec, files = plan_engine(own)
        deployment = "model" if name is None else "model-" + re.sub(r"[^\w.-]", "_", name)
        models.append(
            ServedModel(spec.name if name is None else name, deployment, spec, files, own.engine)
        )
    if any(len({getattr(m, key) for m in models}) < len(models) for key in ("name", "deployment")):
        raise SettingsError(
            "two models have the same name, or one that differs only in punctuation"
        )
    return models


def read_catalogue(models: list[ServedModel], settings: Settings) -> Catalogue:
    """The contracts to serve, each checked against the model that it would run on."""
    catalogue = Catalogue.read(settings.contracts) if settings.contracts else Catalogue()
    by_name = {model.name: model for model in models}
    for contract in catalogue:
        named = f"the contract {contract.name}@{contract.version}"
        if not (model := by_name.get(contract.model or models[0].name)):
            raise ContractError(
                f"{named} asks for the model '{contract.model}', which is not served; "
                "add it to `models`, or pass it as --model"
            )
        if settings.audit:
            model.spec.check_can_audit(f"{named} would run on '{model.name}', but ")
    return catalogue
