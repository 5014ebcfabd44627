"""The models that one endpoint serves."""

import re
from dataclasses import dataclass

from goodform.engine.spec import EngineSpec, plan_engine
from goodform.errors import SettingsError
from goodform.model import ModelFiles
from goodform.settings import EngineSettings, Settings


@dataclass(frozen=True)
class Model:
    name: str
    """What clients ask for."""
    deployment: str
    spec: EngineSpec
    files: ModelFiles
    engine: EngineSettings


def plan_models(settings: Settings) -> list[Model]:
    models = []
    for name, own in settings.for_each_model().items():
        spec, files = plan_engine(own)
        deployment = "model" if name is None else "model-" + re.sub(r"[^\w.-]", "_", name)
        models.append(
            Model(spec.name if name is None else name, deployment, spec, files, own.engine)
        )
    if any(len({getattr(m, key) for m in models}) < len(models) for key in ("name", "deployment")):
        raise SettingsError(
            "two models have the same name, or one that differs only in punctuation"
        )
    return models
