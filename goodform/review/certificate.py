"""`RUN/certificate.json`: what `goodform certify` last found, and whether that still holds."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from goodform import jsontext
from goodform.errors import InputError, one_line
from goodform.records.run_folder import RESCORING_MARK, Json, RunFolder
from goodform.review.keys import key_of
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.repository import RecordRepository

CERTIFICATE_FILE = "certificate.json"

Per = Literal["document", "field"]


class Certificate(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    certified: bool
    bound: float
    """The upper limit of the error rate."""
    checked: int
    more_checks: int
    errors: int
    """Those that the checks found."""
    waiting: int
    """Checks that are in the review queue."""
    max_error: float
    confidence: float
    per: Per
    labels: Literal["review", "gold"]
    documents: int
    """Those that the bound is about."""
    claim: str
    advice: tuple[str, ...]
    made: str
    lapsed: str | None = None
    """Why it no longer holds."""
    scoring: str
    """With the next two, what must not change."""
    records: str
    last_decision: int


def scoring_key(manifest: Json) -> str:
    """Changes with the run's contract, weights or threshold."""
    return key_of(manifest.get("started"), manifest.get("terms"), manifest.get("contract"))


def records_key(folder: RunFolder, manifest: Json) -> str:
    """It takes the sizes of the parts, which are quick to list and stay when a run is copied."""
    parts = (entry for entry in (folder.path / "records").entries() if entry.name[0] != ".")
    return key_of(manifest.get("state"), manifest.get("counts"), [part.size for part in parts])


def write_certificate(folder: RunFolder, certificate: Certificate) -> None:
    folder.write_json(CERTIFICATE_FILE, certificate.model_dump(mode="json"))


def current_certificate(
    folder: RunFolder, manifest: Json, repository: RecordRepository | None
) -> Certificate | None:
    """The run's certificate, if it has one. One that has lapsed is no longer `certified`."""
    if (stored := folder.read_json(CERTIFICATE_FILE)) is None:
        return None
    try:
        certificate = Certificate.model_validate(stored)
    except ValidationError as cause:
        path = folder.path / CERTIFICATE_FILE
        raise InputError(f"{path} is damaged or newer: {one_line(cause)}") from None
    lapsed = certificate.lapsed or _change_in_run(certificate, folder, manifest)
    if lapsed := lapsed or _change_in_review(certificate, repository):
        return certificate.model_copy(update={"certified": False, "lapsed": lapsed})
    return certificate


def exported_data(reviewed: ReviewedRecord) -> list[Any]:
    """Empty if the record is held back."""
    record = reviewed.merged()
    return [record.data] if record.status == "ok" else []


def _change_in_run(certificate: Certificate, folder: RunFolder, manifest: Json) -> str | None:
    if certificate.scoring != scoring_key(manifest) or manifest.get(RESCORING_MARK):
        return "the run has been rescored"
    if certificate.records != records_key(folder, manifest):
        return "the run's records have changed"
    return None


def _change_in_review(certificate: Certificate, repository: RecordRepository | None) -> str | None:
    if (repository.latest_decision() if repository else 0) < certificate.last_decision:
        return "the decisions that it rests on can't be found"
    for before, now in repository.decided_since(certificate.last_decision) if repository else ():
        if not jsontext.same(exported_data(before), exported_data(now.reviewed)):
            return "reviewers have changed what is exported"
        if any(check.unseen(now.reviewed) and not check.unseen(before) for check in now.checks):
            return "a reviewer has taken back one of its checks"
    return None
