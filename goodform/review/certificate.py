"""`RUN/certificate.json`: what `goodform certify` last found, and whether that still holds."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, ValidationError

from goodform import jsontext
from goodform.errors import InputError, one_line
from goodform.records.run_folder import RESCORING_MARK, Json, RunFolder
from goodform.review.keys import key_of
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import decisions, records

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


def records_key(manifest: Json) -> str:
    return key_of(manifest.get("state"), manifest.get("counts"))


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
    if cause_of_lapse := certificate.lapsed or _cause_of_lapse(certificate, manifest, repository):
        return certificate.model_copy(update={"certified": False, "lapsed": cause_of_lapse})
    return certificate


def _cause_of_lapse(
    certificate: Certificate, manifest: Json, repository: RecordRepository | None
) -> str | None:
    if certificate.scoring != scoring_key(manifest) or manifest.get(RESCORING_MARK):
        return "the run has been rescored"
    if certificate.records != records_key(manifest):
        return "the run's records have changed"
    if (repository.latest_decision() if repository else 0) < certificate.last_decision:
        return "the decisions that it rests on can't be found"
    if repository and _has_other_data(repository, certificate.last_decision):
        return "reviewers have changed what is exported"
    return None


def _has_other_data(repository: RecordRepository, last_decision: int) -> bool:
    """Whether any record is exported otherwise than it was after that decision."""
    query = sa.select(decisions.c.record_id, sa.func.count())
    query = query.join(records, records.c.id == decisions.c.record_id)
    query = query.where(decisions.c.id > last_decision, records.c.run_id == repository.run_id)
    with repository.database.reading() as connection:
        for number, newer in connection.execute(query.group_by(decisions.c.record_id)).all():
            now = repository.one(connection, number).reviewed
            if not jsontext.same(_exported(now), _exported(now.replayed(now.history[:-newer]))):
                return True
    return False


def _exported(reviewed: ReviewedRecord) -> list[object]:
    record = reviewed.merged()
    return [record.data] if record.status == "ok" else []
