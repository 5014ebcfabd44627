"""Settings: flags, then GOODFORM_* variables, then the config file, then defaults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict
from pydantic_settings import SettingsError as VariableError

from goodform import datafile
from goodform.errors import SettingsError, one_line

OnAbsent = Literal["allow", "review", "force"]
OnTokenLimit = Literal["error", "partial", "close"]
Device = Literal["cpu", "gpu"]


class EngineSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    replicas: PositiveInt | None = None
    threads: PositiveInt | None = None
    compile_seconds: PositiveInt = 20
    compile_megabytes: PositiveInt = 2048
    vllm: dict[str, Any] = {}

    @property
    def least_replicas(self) -> int:
        """Where `replicas` is not set, a GPU job may run more."""
        return self.replicas or 1


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    model: str | None = Field(None, min_length=1)
    engine: EngineSettings = EngineSettings()
    verbose: bool = False

    text_column: str = "text"
    id_column: str = "id"
    on_absent: OnAbsent = "allow"
    audit: bool = True
    risk_threshold: float = Field(0.5, gt=0, le=1)
    max_failed: float = Field(0.05, ge=0, le=1)
    max_tokens: PositiveInt = 2048
    part_rows: PositiveInt | None = None
    shared_filesystem: bool = False

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    schema_in_prompt: bool = True
    on_token_limit: OnTokenLimit = "error"


class _Variables(Settings, BaseSettings):
    """Only tells pydantic-settings which variables to look for."""

    model_config = SettingsConfigDict()


def load_settings(
    config: Path | None = None,
    flags: Mapping[str, Any] | None = None,
    contract: Mapping[str, Any] | None = None,
) -> Settings:
    """Merge every source. A contract's own choices rank between variables and the file."""
    sources = {
        f"the config file {config}": _read_config(config) if config else {},
        "the contract": _given(contract),
        "a GOODFORM_ variable": _read_variables(),
        "a flag": _given(flags),
    }
    merged: dict[str, Any] = {}
    for origin, values in sources.items():
        merged = _merge(merged, values)
        try:
            settings = Settings.model_validate(merged)
        except ValidationError as cause:
            raise SettingsError(f"bad setting in {origin}: {one_line(cause)}") from None
    return settings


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
