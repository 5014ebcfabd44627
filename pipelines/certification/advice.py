"""Says which threshold would be likely to get a run through that has failed."""

from goodform.pipelines.certification.evidence import Evidence
from goodform.review.certificate import Per
from goodform.wording import counted

# A sample shows its bound to be low enough only if the true rate is well below it.
_SAFE_SHARE_OF_LIMIT = 1 / 3
# The next sample's errors will have other risks, some of them lower.
_MARGIN = 0.8


def threshold_advice(evidence: Evidence, per: Per, max_error: float, flagged_now: int) -> str:
    """Takes it that reviewers correct every wrong field that is flagged."""
    # A wrong field without a risk can't be caught by any threshold.
    by_unit = [[audit.risk or 0.0 for audit in wrong] for wrong in evidence.findings if wrong]
    if per == "document":
        risks = sorted(min(unit) for unit in by_unit)
    else:
        risks = sorted(risk for unit in by_unit for risk in unit)
    checked = len(evidence.findings) * evidence.population.size(per) / evidence.units
    may_remain = int(_SAFE_SHARE_OF_LIMIT * max_error * checked)
    if len(risks) <= may_remain:
        return ""
    threshold = _MARGIN * risks[may_remain]
    unflagged = evidence.population.unflagged_risks
    more = sum(count for risk, count in unflagged.items() if risk >= threshold)
    if not threshold or not 0 < more < unflagged.total():
        return "No threshold would catch those errors without flagging every field."
    return (
        f"A threshold of {threshold:.2g} would be likely to pass, once the "
        f"{counted(more, 'field')} that it adds to the queue are reviewed. To set about that one, "
        f"run `goodform rescore` with `--review-budget {flagged_now + more}`."
    )
