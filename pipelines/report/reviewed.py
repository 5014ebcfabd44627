"""Writes a run's report, with what its reviewers have decided so far."""

import contextlib
from collections import Counter

from goodform.errors import GoodformError, one_line
from goodform.pipelines.report.page import render_report
from goodform.pipelines.report.summary import RunSummary, summarise
from goodform.records.run_folder import RESCORING_MARK, Json, RunFolder
from goodform.review.results import with_decisions
from goodform.review.store.link import LINK_FILE, attached


def write_report(
    folder: RunFolder, manifest: Json, extracted: RunSummary, database: str | None
) -> RunSummary:
    """`extracted` is of the run's own records. Returns the summary of the reviewed ones."""
    unread_review = None
    try:
        reviewed = _reviewed_summary(folder, database)
    except GoodformError as cause:
        # The job itself has no need of the store, and must not fail for the lack of it.
        reviewed, unread_review = None, one_line(cause)
    page = render_report(manifest, extracted, reviewed, unread_review)
    (folder.path / "report.html").write(page.encode())
    return reviewed or extracted


def update_report(folder: RunFolder, database: str | None) -> bool:
    """Returns False while a job or a rescoring is at work, which writes the report at its end."""
    manifest = folder.required_manifest()
    if manifest.get("state") == "running" or manifest.get(RESCORING_MARK):
        return False
    if (folder.path / "report.html").entry():
        write_report(folder, manifest, summarise(folder.records()), database)
    return True


def _reviewed_summary(folder: RunFolder, database: str | None) -> RunSummary | None:
    # Without a link nobody has opened the run for review, and no database need be reached.
    repository = attached(folder, database) if (folder.path / LINK_FILE).entry() else None
    if not repository:
        return None
    with contextlib.closing(repository.database):
        if not repository.latest_decision():
            return None
        return summarise(with_decisions(repository, folder, folder.records(), Counter()))
