"""The `learnt` section of a contract, which names the files that `goodform learn` wrote."""

import hashlib
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from goodform.errors import ContractError, ModelError, StorageError
from goodform.model_files import ModelFiles
from goodform.settings import Prompting
from goodform.storage import storage_path

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"


def _inside_the_folder(name: str) -> str:
    path = PurePosixPath(name)
    if not name or path.is_absolute() or ".." in path.parts or "://" in name:
        raise ValueError(f"'{name}' is not a path inside the contract's folder")
    return str(path)


_RelativePath = Annotated[str, AfterValidator(_inside_the_folder)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class BaseModelId(_Section):
    """The model that an adapter was trained on, in a form that holds for a copy of it too."""

    name: str
    revision: str | None = None
    architecture: str
    weights: str

    @classmethod
    def of(cls, files: ModelFiles) -> Self:
        """Call once the weights are fetched."""
        return cls(
            name=files.location,
            revision=files.revision,
            architecture=files.architecture,
            weights=files.weights_digest() or "",
        )

    def is_model(self, files: ModelFiles) -> bool:
        """Until the weights are fetched, the architecture alone decides."""
        has_same_weights = files.weights_digest() in (None, self.weights)
        return files.architecture == self.architecture and has_same_weights


class Adapter(_Section):
    path: _RelativePath
    base: BaseModelId
    context_length: PositiveInt
    """The engine's, in training. Passages are cut to the same size ever after."""

    @property
    def files(self) -> tuple[str, str]:
        return f"{self.path}/{ADAPTER_CONFIG}", f"{self.path}/{ADAPTER_WEIGHTS}"


class Learnt(_Section):
    format: Literal[1] = 1
    examples: _RelativePath
    ranking: _RelativePath
    model_weight: PositiveFloat = Field(le=100)
    """What the model's answer counts for, beside the ranking."""
    prompting: Prompting = "auto"
    """The setting that it was learnt under."""
    adapter: Adapter | None = None

    # Loading the contract sets these two.
    folder: str = ""
    digests: dict[str, str] = {}

    @property
    def files(self) -> tuple[str, ...]:
        return self.examples, self.ranking, *(self.adapter.files if self.adapter else ())

    @property
    def digest(self) -> str:
        """Of all that shapes an answer. It stays the same when the folder is moved."""
        described = self.model_dump_json(exclude={"folder"})
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def located_in(self, folder: str) -> Self:
        """Raises ContractError if a file is missing."""
        digests = {name: _digest(_content(folder, name)) for name in self.files}
        return self.model_copy(update={"folder": folder, "digests": digests})

    def read(self, name: str) -> bytes:
        content = _content(self.folder, name)
        if _digest(content) != self.digests.get(name):
            raise ContractError(f"{self.folder}/{name} has changed since its contract was loaded")
        return content

    def check_base(self, files: ModelFiles) -> None:
        """Raises ModelError unless the adapter, if there is one, was trained on this model."""
        if not self.adapter or self.adapter.base.is_model(files):
            return
        base = self.adapter.base
        advice = "use that model, or run `goodform learn` again with this one"
        if base.revision and base.name == files.name:
            advice = f"set engine.vllm.revision to {base.revision}"
        raise ModelError(
            f"the adapter in {self.folder} was trained on the base model {base.name}, and the "
            f"weights of {files.name} don't match it; {advice}"
        )


def _content(folder: str, name: str) -> bytes:
    path = storage_path(folder) / name
    try:
        found = path.read()
    except StorageError as cause:
        raise ContractError(str(cause)) from None
    if found is None:
        raise ContractError(f"{path} is missing; a learnt contract needs its whole folder")
    return found[0]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
