"""A folder of contracts, by name and version."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from goodform import datafile
from goodform.contracts.contract import Contract, load_contract
from goodform.errors import ContractError, UnknownContractError

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Catalogue:
    """The contracts that an endpoint serves."""

    versions: dict[str, dict[int, Contract]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Catalogue":
        """Loads every contract in and below the folder, and skips files that are bare schemas."""
        if not folder.is_dir():
            raise ContractError(f"the contracts folder {folder} is not a folder")
        versions: dict[str, dict[int, Contract]] = defaultdict(dict)
        origins: dict[tuple[str, int], Path] = {}
        for path in _contract_files(folder):
            contract = load_contract(path)
            name, version = contract.name, contract.version
            if (name, version) in origins:
                raise ContractError(
                    f"{origins[name, version]} and {path} are both {name}@{version}"
                )
            origins[name, version] = path
            versions[name][version] = contract
        if not versions:
            raise ContractError(f"the folder {folder} holds no contract")
        for name, by_version in versions.items():
            shares = [contract.canary for contract in by_version.values()]
            if None not in shares:
                raise ContractError(f"every version of {name} is a canary; one must not be")
            if sum(filter(None, shares)) > 1:
                raise ContractError(f"the canary shares of {name} add up to more than 1")
        return cls(dict(versions))

    def __iter__(self) -> Iterator[Contract]:
        for by_version in self.versions.values():
            yield from by_version.values()

    def choose(self, wanted: str, key: str | None) -> Contract:
        """`wanted` is `name` or `name@version`. The same `key` always gets the same version."""
        if wanted in self.versions:
            draw = random.random() if key is None else _stable_fraction(f"{wanted}\n{key}")
            return _canary_or_latest(self.versions[wanted], draw)
        name, _, version = wanted.rpartition("@")
        by_version = self.versions.get(name, {})
        if version in map(str, by_version):
            return by_version[int(version)]
        known = ", ".join(f"{contract.name}@{contract.version}" for contract in self)
        served = f"these are: {known}" if known else "it serves none, so send a `schema`"
        raise UnknownContractError(f"this endpoint has no contract '{wanted[:200]}'; {served}")


def _canary_or_latest(by_version: dict[int, Contract], draw: float) -> Contract:
    """Each canary takes its share of the draws from 0 up to 1, and the latest other the rest."""
    for _, contract in sorted(by_version.items()):
        draw -= contract.canary or 0
        if draw < 0:
            return contract
    latest = max(version for version, contract in by_version.items() if contract.canary is None)
    return by_version[latest]


def _contract_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        # Kubernetes keeps a second copy of a mounted folder under a hidden name.
        is_hidden = any(step.startswith(".") for step in path.relative_to(folder).parts)
        if path.suffix.lower() in _SUFFIXES and path.is_file() and not is_hidden:
            values = datafile.read(path, "contract", ContractError)
            keys = values.keys() if isinstance(values, dict) else set()
            if keys & {"schema", "name", "instructions"} and "properties" not in keys:
                yield path


def _stable_fraction(key: str) -> float:
    """A number from 0 up to 1, which is the same for a key in every process."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
