"""The models that one endpoint serves."""

import re
from dataclasses import dataclass, replace

from goodform.contracts.catalogue import Catalogue
from goodform.contracts.contract import Contract
from goodform.contracts.learnt import Learnt
from goodform.engine.vllm.installation import installed_device
from goodform.engine.vllm.spec import DEFAULT_MODELS, EngineSpec, plan_engine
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
    """Each comes with the adapters of the contracts that run on it."""
    contracts = list(_catalogue(settings))
    models = [_plan_model(name, each) for name, each in _wanted(settings, contracts).items()]
    names = {model.name for model in models}
    deployments = {model.deployment for model in models}
    if len(names) < len(models) or len(deployments) < len(models):
        raise SettingsError(
            "two models have the same name, or one that differs only in punctuation"
        )
    adapters: dict[str, list[Learnt]] = {model.name: [] for model in models}
    for contract in contracts:
        if learnt := contract.with_adapter:
            adapters[_model_of(contract, models).name].append(learnt)
    return [
        replace(model, spec=model.spec.with_adapters(adapters[model.name], model.files))
        for model in models
    ]


def _wanted(settings: Settings, contracts: list[Contract]) -> dict[str | None, Settings]:
    """Where the settings name no model, those that contracts were learnt on are served."""
    bases = dict.fromkeys(each.model for each in contracts if each.learnt and each.model)
    if settings.model or settings.models or not bases:
        return settings.for_each_model()
    wanted: dict[str | None, Settings] = {}
    if any(contract.model not in bases for contract in contracts):
        wanted[None] = settings
        bases.pop(DEFAULT_MODELS[installed_device()], None)
    return wanted | {base: settings.model_copy(update={"model": base}) for base in bases}


def _plan_model(name: str | None, settings: Settings) -> ServedModel:
    """`name` is None where the settings have one `model`, and no table of `models`."""
    spec, files = plan_engine(settings)
    if name is None:
        return ServedModel(spec.name, "model", spec, files, settings.engine)
    deployment = "model-" + re.sub(r"[^\w.-]", "_", name)
    return ServedModel(name, deployment, spec, files, settings.engine)


def read_catalogue(models: list[ServedModel], settings: Settings) -> Catalogue:
    """The contracts to serve, each checked against the model that it would run on."""
    catalogue = _catalogue(settings)
    for contract in list(catalogue):
        model = _model_of(contract, models)
        if contract.learnt:
            served = contract.model_copy(update={"model": model.name})
            catalogue.versions[contract.name][contract.version] = served
    return catalogue


def _catalogue(settings: Settings) -> Catalogue:
    return Catalogue.read(settings.contracts) if settings.contracts else Catalogue()


def _model_of(contract: Contract, models: list[ServedModel]) -> ServedModel:
    """A learnt contract finds its base model under any name. Raises ContractError."""
    fitting = [model for model in models if model.name == (contract.model or models[0].name)]
    if contract.learnt:
        fitting += (model for model in models if model.spec.location == contract.model)
    if contract.learnt and (adapter := contract.learnt.adapter):
        fitting += (model for model in models if adapter.base.is_model(model.files))
    if not fitting:
        wants = "was learnt on the base model" if contract.learnt else "asks for the model"
        raise ContractError(
            f"{_named(contract)} {wants} '{contract.model}', which is not served; "
            "add it to `models`, or pass it as --model"
        )
    return fitting[0]


def _named(contract: Contract) -> str:
    return f"the contract {contract.name}@{contract.version}"
