"""Writes a run's report, with what its reviewers have decided so far and with its certificate."""

import contextlib
from collections import Counter

from goodform.errors import GoodformError, one_line
from goodform.pipelines.report.page import ReviewState, render_report
from goodform.pipelines.report.summary import RunSummary, summarise
from goodform.records.run_folder import RESCORING_MARK, Json, RunFolder
from goodform.review.certificate import Certificate, current_certificate, write_certificate
from goodform.review.results import with_decisions
from goodform.review.store.link import LINK_FILE, attached
from goodform.review.store.repository import RecordRepository


def write_report(
    folder: RunFolder, manifest: Json, extracted: RunSummary, database: str | None
) -> RunSummary:
    """`extracted` is of the run's own records. Returns the summary of the reviewed ones."""
    try:
        review = _review_state(folder, manifest, database)
    except GoodformError as cause:
        # The job itself has no need of the store, and must not fail for the lack of it.
        review = ReviewState(unread=one_line(cause))
        with contextlib.suppress(GoodformError):
            _certificate(folder, manifest, None)
    (folder.path / "report.html").write(render_report(manifest, extracted, review).encode())
    return review.summary or extracted


def update_report(folder: RunFolder, database: str | None) -> bool:
    """Returns False while a job or a rescoring is at work, which writes the report at its end."""
    manifest = folder.required_manifest()
    if manifest.get("state") == "running" or manifest.get(RESCORING_MARK):
        return False
    if (folder.path / "report.html").entry():
        write_report(folder, manifest, summarise(folder.records()), database)
    else:
        _review_state(folder, manifest, database)
    return True


def _review_state(folder: RunFolder, manifest: Json, database: str | None) -> ReviewState:
    # Without a link nobody has opened the run for review, and no database need be reached.
    repository = attached(folder, database) if (folder.path / LINK_FILE).entry() else None
    with contextlib.closing(repository.database) if repository else contextlib.nullcontext():
        certificate = _certificate(folder, manifest, repository)
        if not (repository and repository.latest_decision()):
            return ReviewState(certificate=certificate)
        records = with_decisions(repository, folder, folder.records(), Counter())
        return ReviewState(summarise(records), certificate)


def _certificate(
    folder: RunFolder, manifest: Json, repository: RecordRepository | None
) -> Certificate | None:
    """One that has lapsed is also marked so in its own file."""
    certificate = current_certificate(folder, manifest, repository)
    if certificate and certificate.lapsed:
        write_certificate(folder, certificate)
    return certificate
