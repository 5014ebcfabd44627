import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from goodform.audit import signals
from goodform.audit.calibration import fit, risk_of, weights_of
from goodform.audit.signals.registry import SIGNALS, collect
from goodform.audit.signals.signal import Outright, Signal
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.pipelines.runs.fingerprint import scoring_fingerprint

MANIFEST = Path(__file__).parents[2] / "compatibility/fixtures/format-1/manifest.json"


def test_the_weights_of_a_stored_run_keep_their_signals_and_their_hash():
    manifest = json.loads(MANIFEST.read_text())
    contract = Contract.model_validate(manifest["contract"])
    key = "risk threshold or weights"
    stored = manifest["contract"]["calibration"]["weights"]
    assert stored.keys() <= SIGNALS.keys()
    assert list(weights_of(contract.calibration).items()) == list(stored.items())
    assert scoring_fingerprint(contract, contract.calibration)[key] == manifest["terms"][key]


def test_no_family_is_left_out_of_the_registry():
    sources = [path.read_text() for path in Path(signals.__file__).parent.glob("*.py")]
    assert sum(source.count(" = Signal(") for source in sources) == len(SIGNALS)


def test_a_name_may_be_declared_only_once():
    family = SimpleNamespace(ODD=Signal("odd", 1.0), limit=3)
    assert collect([family, family]) == {"odd": family.ODD}
    with pytest.raises(ValueError, match="two signals are named 'odd'"):
        collect([family, SimpleNamespace(ODD=Signal("odd", 1.0))])


def test_an_unknown_signal_is_an_error():
    with pytest.raises(LookupError, match="not_in_txet"):
        risk_of({"not_in_txet": 1}, Calibration())
    with pytest.raises(LookupError, match="not_in_txet"):
        fit([({"not_in_txet": 1}, True)])


def test_a_calibration_may_name_unknown_signals_and_fields():
    stored = Calibration(weights={"retired": 9, "/tax": 2.8})
    assert weights_of(stored) == {"retired": 9, "/tax": 2.8}
    assert risk_of({"base": 1, "/tax": 1}, stored) == 0.5
    assert risk_of({"base": 1, "/total": 1}, stored) == risk_of({"base": 1}, Calibration())


def test_a_chosen_threshold_outranks_only_forced_and_unsupported_values():
    def outright(*, chosen):
        return {
            name for name in SIGNALS if SIGNALS[name].flags_outright(is_threshold_chosen=chosen)
        }

    always = {"pieces_conflict", "invalid_answer", "ambiguous", "against_locale", "rule_failed"}
    always |= {"sign_differs", "scale_lost", "empty_item", "line_on_total", "several_documents"}
    assert outright(chosen=True) == always
    unsupported = {
        "forced",
        "disagrees",
        "not_in_text",
        "second_look",
        "from_example",
        "partly_read",
        "models_disagree",
    }
    assert outright(chosen=False) == always | unsupported


def test_a_signal_that_flags_outright_says_why():
    assert all(signal.reason for signal in SIGNALS.values() if signal.outright != Outright.NEVER)
