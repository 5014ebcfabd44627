"""Settings: flags, then GOODFORM_* variables, then the config file, then defaults."""

import codecs
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict
from pydantic_settings import SettingsError as VariableError

from goodform import datafile
from goodform.errors import SettingsError, one_line

OnAbsent = Literal["allow", "review", "force"]
OnTokenLimit = Literal["error", "partial", "close"]
OcrMode = Literal["auto", "always", "never"]
Device = Literal["cpu", "gpu"]
ModelRunner = Literal["v1", "v2"]
Method = Literal["constrained", "prompted", "tool"]
Prompting = Literal["auto", "staged", "whole"]
Route = Literal[
    "/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/v1/extract"
]
Secret = Annotated[SecretStr, Field(min_length=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Autoscaling(_Section):
    min_replicas: NonNegativeInt = 1
    max_replicas: PositiveInt
    target_requests: PositiveFloat | None = None
    upscale_seconds: NonNegativeFloat = 10
    downscale_seconds: NonNegativeFloat = 600

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is over max_replicas")
        return self


class EngineSettings(_Section):
    replicas: PositiveInt | None = None
    autoscaling: Autoscaling | None = None
    threads: PositiveInt | None = None
    compile_seconds: PositiveInt = 20
    compile_megabytes: PositiveInt = 2048
    stall_seconds: PositiveFloat = 300
    speculate: bool | None = None
    model_runner: ModelRunner = "v1"
    vllm: dict[str, Any] = {}

    @model_validator(mode="after")
    def _replicas_or_autoscaling(self) -> Self:
        if self.replicas and self.autoscaling:
            raise ValueError("give replicas or autoscaling, not both")
        return self

    @model_validator(mode="after")
    def _drafts_need_v1(self) -> Self:
        if self.speculate and self.model_runner == "v2":
            raise ValueError("speculate needs model_runner v1")
        return self

    @property
    def least_replicas(self) -> int:
        """Where neither count is set, a GPU job may run more."""
        if self.autoscaling:
            return self.autoscaling.min_replicas
        return self.replicas or 1

    @property
    def most_replicas(self) -> int:
        return self.autoscaling.max_replicas if self.autoscaling else self.least_replicas


class ModelSettings(_Section):
    model: str = Field(min_length=1)
    engine: EngineSettings = EngineSettings()


class Settings(_Section):
    format: Literal[1] = 1
    model: str | None = Field(None, min_length=1)
    engine: EngineSettings = EngineSettings()
    endpoint: str | None = None
    endpoint_concurrency: PositiveInt = 16
    endpoint_seconds: NonNegativeFloat = 600
    escalate: str | None = Field(None, min_length=1)
    escalate_endpoint: str | None = None
    verbose: bool = False
    log_format: Literal["text", "json"] = "text"
    log_content: bool = False

    text_column: str = "text"
    id_column: str = "id"
    encoding: str | None = None
    ocr: OcrMode = "auto"
    ocr_threads: PositiveInt | None = None
    ocr_workers: PositiveInt | None = None
    whole_files: bool = False
    vision: bool = False
    on_absent: OnAbsent = "allow"
    audit: bool = True
    thorough: bool = False
    method: Method = "constrained"
    prompting: Prompting = "auto"
    risk_threshold: float | None = Field(None, gt=0, le=1)
    max_failed: float = Field(0.05, ge=0, le=1)
    max_tokens: PositiveInt = 2048
    part_rows: PositiveInt | None = None
    piece_tokens: PositiveInt | None = None
    sample_seed: int = 0
    reuse: str | None = Field(None, min_length=1)
    shared_filesystem: bool = False
    storage_seconds: NonNegativeFloat = 600

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    schema_in_prompt: bool = True
    on_token_limit: OnTokenLimit = "error"
    json_replies: bool = False
    models: dict[str, ModelSettings] = {}
    api_keys: Annotated[tuple[Secret, ...], NoDecode] = ()
    allow_unauthenticated: bool = False
    request_seconds: PositiveFloat = 600
    max_queued: PositiveInt = 256
    contracts: Path | None = None
    unmasked_routes: Annotated[tuple[Route, ...], NoDecode] = ()

    database: str | None = Field(None, min_length=1, repr=False)
    retention_days: PositiveFloat | None = None
    reviewers: dict[str, Secret] = {}
    review_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    review_lease_seconds: PositiveFloat = 300
    review_sample: float = Field(0.02, ge=0, le=1)

    @field_validator("api_keys", "unmasked_routes", "review_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, keys: Any) -> Any:
        return [key.strip() for key in keys.split(",")] if isinstance(keys, str) else keys

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            # Unlike a look-up, this also refuses codecs that give no text, such as `zip`.
            "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError(f"'{name}' is unknown; write one such as utf-8 or cp1252") from None
        return codecs.lookup(name).name

    @field_validator("endpoint", "escalate_endpoint")
    @classmethod
    def _base_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        # No message here quotes the URL, which may hold a key.
        try:
            parts = HttpUrl(url)
        except ValidationError:
            raise ValueError("write a URL such as http://127.0.0.1:8000/v1") from None
        if parts.username or parts.password or parts.query or parts.fragment:
            raise ValueError("write only the base URL, and put any key in GOODFORM_ENDPOINT_KEY")
        return str(parts).rstrip("/")

    @property
    def escalates(self) -> bool:
        return bool(self.escalate or self.escalate_endpoint)

    def for_escalation(self) -> "Settings":
        """Those of the second model, which may be one of `models`, with an engine of its own."""
        text_only = self.model_copy(update={"vision": False, "endpoint": self.escalate_endpoint})
        # A revision is the first model's own.
        vllm = {name: value for name, value in self.engine.vllm.items() if name != "revision"}
        engine = self.engine.model_copy(update={"vllm": vllm})
        if served := self.models.get(self.escalate or ""):
            changes = {"model": served.model, "engine": _overridden(engine, served.engine)}
            return text_only.model_copy(update=changes)
        return text_only.model_copy(update={"model": self.escalate, "engine": engine})

    def for_each_model(self) -> dict[str | None, "Settings"]:
        """Each served model's settings, by the name that clients ask for.

        The key None stands for the `model` setting, which is served under the model's own name.
        """
        by_name: dict[str | None, Settings] = {}
        if self.model or self.endpoint or not self.models:
            by_name[None] = self
        for name, served in self.models.items():
            engine = _overridden(self.engine, served.engine)
            changes = {"model": served.model, "engine": engine, "endpoint": None}
            by_name[name] = self.model_copy(update=changes)
        return by_name


class _Variables(Settings, BaseSettings):
    """Only tells pydantic-settings which variables to look for."""

    model_config = SettingsConfigDict()


def load_settings(
    config: Path | Mapping[str, Any] | None = None,
    flags: Mapping[str, Any] | None = None,
    contract: Mapping[str, Any] | None = None,
) -> Settings:
    """Merge every source. A contract's own choices rank between variables and the file."""
    sources: dict[str, Mapping[str, Any]] = {}
    if isinstance(config, Path):
        sources[f"the config file {config}"] = _read_config(config)
    else:
        sources["the arguments"] = config or {}
    sources["the contract"] = _given(contract)
    sources["a GOODFORM_ variable"] = _read_variables()
    sources["a flag"] = _given(flags)
    merged: dict[str, Any] = {}
    for origin, values in sources.items():
        merged = _merge(merged, values)
        # Validating after each source lets an error name the one at fault.
        try:
            settings = Settings.model_validate(merged)
        except ValidationError as cause:
            raise SettingsError(f"bad setting in {origin}: {one_line(cause)}") from None
    return settings


def _overridden(shared: EngineSettings, for_model: EngineSettings) -> EngineSettings:
    defaults = shared.model_dump(exclude_unset=True)
    overrides = for_model.model_dump(exclude_unset=True)
    # These two exclude each other, so a model that sets either one inherits neither.
    if "replicas" in overrides or "autoscaling" in overrides:
        defaults.pop("replicas", None)
        defaults.pop("autoscaling", None)
    return EngineSettings.model_validate(_merge(defaults, overrides))


def _given(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (values or {}).items() if value is not None}


def _read_config(path: Path) -> dict[str, Any]:
    values = datafile.read(path, "config file", SettingsError)
    if not isinstance(values, dict | None):
        raise SettingsError(f"the config file {path} must be a mapping of settings")
    return values or {}


def _read_variables() -> dict[str, Any]:
    source = EnvSettingsSource(
        _Variables, env_prefix="GOODFORM_", env_nested_delimiter="__", env_ignore_empty=True
    )
    try:
        return source()
    except VariableError as cause:
        raise SettingsError(f"bad setting in a GOODFORM_ variable: {one_line(cause)}") from None


def _merge(lower: Mapping[str, Any], higher: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for name, value in higher.items():
        both_mappings = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = _merge(merged[name], value) if both_mappings else value
    return merged
