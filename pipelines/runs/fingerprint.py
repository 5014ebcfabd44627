"""Digests of what must stay the same within one run.

A manifest stores them under `terms`. Each key is also what a refusal to resume calls the change.
"""

import hashlib
import json
from typing import Any

from goodform.audit.calibration import weights_of
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.records.run_folder import Json
from goodform.settings import OnAbsent


def answer_fingerprint(contract: Contract, on_absent: OnAbsent) -> Json:
    """All of a contract that shapes what the model writes."""
    dumped = contract.model_dump(mode="json")
    verbatim = {
        pointer: options.verbatim
        for pointer, options in contract.fields.items()
        if "verbatim" in options.model_fields_set
    }
    return {
        "schema": _digest([dumped["schema"], contract.run_schema(on_absent)]),
        "prompt": _digest([dumped["instructions"], dumped["examples"]]),
        "mask or ladder": _digest([verbatim, dumped["mask"], dumped["ladder"]]),
        "learnt folder": contract.learnt.digest if contract.learnt else None,
    }


def scoring_fingerprint(contract: Contract, calibration: Calibration) -> Json:
    """All that `rescore` can change."""
    # A rule's message decides no flag.
    dumped = contract.model_dump(mode="json", exclude={"rules": {"__all__": {"message"}}})
    return {
        "contract version": [contract.name, contract.version],
        "rules, locale or field options": _digest(
            [dumped["rules"], dumped["locale"], sorted(dumped["fields"].items())]
        ),
        "risk threshold or weights": _digest([calibration.threshold, weights_of(calibration)]),
    }


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
