"""Digests of what must stay the same within one run."""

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
    own = contract.model_dump(mode="json")
    copied = {
        at: o.verbatim for at, o in contract.fields.items() if "verbatim" in o.model_fields_set
    }
    return {
        "schema": _digest([own["schema"], contract.run_schema(on_absent)]),
        "prompt": _digest([own["instructions"], own["examples"]]),
        "mask or ladder": _digest([copied, own["mask"], own["ladder"]]),
    }


def scoring_fingerprint(contract: Contract, calibration: Calibration) -> Json:
    """All that `rescore` can change."""
    own = contract.model_dump(mode="json")
    return {
        "contract version": [contract.name, contract.version],
        "rules, locale or field options": _digest(
            [own["rules"], own["locale"], sorted(own["fields"].items())]
        ),
        "risk threshold or weights": _digest([calibration.threshold, weights_of(calibration)]),
    }


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
