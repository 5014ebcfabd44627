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

_ENDINGS = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Catalogue:
    versions: dict[str, dict[int, Contract]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Catalogue":
        """Takes every contract in and below the folder, and passes over schemas."""
        if not folder.is_dir():
            raise ContractError(f"the contracts folder {folder} is not a folder")
        versions: dict[str, dict[int, Contract]] = defaultdict(dict)
        origins: dict[tuple[str, int], Path] = {}
        for path in _contract_files(folder):
            own = load_contract(path)
            if (first := origins.setdefault((own.name, own.version), path)) != path:
                raise ContractError(f"{first} and {path} are both {own.name}@{own.version}")
            versions[own.name][own.version] = own
        if not versions:
            raise ContractError(f"the folder {folder} holds no contract")
        for name, own_versions in versions.items():
            shares = [contract.canary for contract in own_versions.values()]
            if None not in shares:
                raise ContractError(f"every version of {name} is a canary; one must not be")
            if sum(filter(None, shares)) > 1:
                raise ContractError(f"the canary shares of {name} add up to more than 1")
        return cls(dict(versions))

    def __iter__(self) -> Iterator[Contract]:
        return (contract for own in self.versions.values() for contract in own.values())

    def choose(self, wanted: str, key: str | None) -> Contract:
        """`wanted` is `name` or `name@version`. The same `key` always meets the same canary."""
        name, _, version = (wanted, "", "") if wanted in self.versions else wanted.rpartition("@")
        own = self.versions.get(name, {})
        if not own or (wanted != name and version not in map(str, own)):
            known = ", ".join(f"{contract.name}@{contract.version}" for contract in self)
            served = f"these are: {known}" if known else "start it with --contracts"
            raise UnknownContractError(f"this endpoint has no contract '{wanted[:200]}'; {served}")
        if version:
            return own[int(version)]
        draw = random.random() if key is None else _fraction(f"{name}\n{key}")
        for _, contract in sorted(own.items()):
            if (draw := draw - (contract.canary or 0)) < 0:
                return contract
        return own[max(number for number, contract in own.items() if contract.canary is None)]


def _contract_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        # Kubernetes keeps a second copy of a mounted folder under a hidden name.
        is_hidden = any(step.startswith(".") for step in path.relative_to(folder).parts)
        if path.suffix.lower() in _ENDINGS and path.is_file() and not is_hidden:
            values = datafile.read(path, "contract", ContractError)
            keys = values.keys() if isinstance(values, dict) else set()
            if keys & {"schema", "name", "instructions"} and "properties" not in keys:
                yield path


def _fraction(key: str) -> float:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
