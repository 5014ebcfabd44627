"""The models that one endpoint serves."""

import re
from dataclasses import dataclass, replace

from goodform.contracts.catalogue import Catalogue
from goodform.contracts.contract import Contract
from goodform.contracts.learnt import Learnt
from goodform.engine.planning import (
    ModelSpec,
    PlannedModel,
    RemoteModel,
    plan_model,
    plan_second_model,
)
from goodform.engine.vllm.installation import installed_device
from goodform.engine.vllm.spec import DEFAULT_MODELS, plan_engine
from goodform.errors import ContractError, SettingsError
from goodform.settings import EngineSettings, Settings

_ESCALATION = "escalation"


@dataclass(frozen=True)
class ServedModel:
    name: str
    """What clients ask for."""
    deployment: str
    """The name of its Serve deployment."""
    planned: PlannedModel
    engine: EngineSettings

    @property
    def spec(self) -> ModelSpec:
        return self.planned.spec


def plan_models(settings: Settings) -> list[ServedModel]:
    """Each comes with the adapters of the contracts that run on it."""
    contracts = list(_catalogue(settings))
    models = [_plan_model(name, each) for name, each in _wanted(settings, contracts).items()]
    if escalation_name(settings) == _ESCALATION:
        second = plan_second_model(settings, plan_engine)
        engine = settings.for_escalation().engine
        models.append(
            ServedModel(_ESCALATION, f"model-{_ESCALATION}", second, _scaled(second, engine))
        )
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
    return [_for_serving(model, adapters[model.name]) for model in models]


def escalation_name(settings: Settings) -> str | None:
    """The name under which the second model is served, if there is one."""
    if settings.escalate in settings.models and not settings.escalate_endpoint:
        return settings.escalate
    return _ESCALATION if settings.escalates else None


def _for_serving(model: ServedModel, adapters: list[Learnt]) -> ServedModel:
    planned = model.planned
    if isinstance(planned, RemoteModel):
        return replace(model, planned=planned.only_for(adapters[0] if adapters else None))
    spec = planned.spec.with_adapters(adapters, planned.files).for_many_callers(planned.files)
    return replace(model, planned=replace(planned, spec=spec))


def _scaled(planned: PlannedModel, engine: EngineSettings) -> EngineSettings:
    """With one replica, the limit on an endpoint's requests at once holds for all callers."""
    return EngineSettings() if isinstance(planned, RemoteModel) else engine


def _wanted(settings: Settings, contracts: list[Contract]) -> dict[str | None, Settings]:
    """Where the settings name no model, those that contracts were learnt on are served."""
    bases = dict.fromkeys(each.model for each in contracts if each.learnt and each.model)
    if settings.model or settings.endpoint or settings.models or not bases:
        return settings.for_each_model()
    wanted: dict[str | None, Settings] = {}
    if any(contract.model not in bases for contract in contracts):
        wanted[None] = settings
        bases.pop(DEFAULT_MODELS[installed_device()], None)
    return wanted | {base: settings.model_copy(update={"model": base}) for base in bases}


def _plan_model(name: str | None, settings: Settings) -> ServedModel:
    """`name` is None where the settings have one `model`, and no table of `models`."""
    planned = plan_model(settings, plan_engine)
    engine = _scaled(planned, settings.engine)
    if name is None:
        return ServedModel(planned.spec.name, "model", planned, engine)
    return ServedModel(name, "model-" + re.sub(r"[^\w.-]", "_", name), planned, engine)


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
        fitting += (model for model in models if _is_base_of(contract, model.planned))
    if contract.learnt and not contract.with_adapter:
        fitting += (model for model in models[:1] if isinstance(model.planned, RemoteModel))
    if not fitting:
        wants = "was learnt on the base model" if contract.learnt else "asks for the model"
        raise ContractError(
            f"{_named(contract)} {wants} '{contract.model}', which is not served; "
            "add it to `models`, or pass it as --model"
        )
    return fitting[0]


def _is_base_of(contract: Contract, planned: PlannedModel) -> bool:
    if isinstance(planned, RemoteModel):
        return False
    adapter = contract.learnt.adapter if contract.learnt else None
    has_its_weights = adapter is not None and adapter.base.is_model(planned.files)
    return planned.spec.location == contract.model or has_its_weights


def _named(contract: Contract) -> str:
    return f"the contract {contract.name}@{contract.version}"
