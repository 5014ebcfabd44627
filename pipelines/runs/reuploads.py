"""Finds the inputs in S3 that were uploaded again unchanged, which can give them a new ETag."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from goodform.pipelines.runs.inputs import InputFile
from goodform.pipelines.runs.plan import section_name
from goodform.pipelines.runs.scratch import scratch_database, to_blob
from goodform.pipelines.runs.state import RunState
from goodform.storage.read_ahead import read_ahead


def as_planned(files: Iterable[InputFile], run_state: RunState) -> Iterator[InputFile]:
    """The files, each with the plan's stamp if only its ETag differs.

    In the end the plan gets the new stamps, so that no worker or later job compares them again.
    """
    with scratch_database() as scratch:
        scratch.execute("create table old (location primary key, section, stamp, fingerprint)")
        scratch.execute(
            "create table new (section, location, stamp, primary key (section, location))"
        )
        scratch.executemany(
            "insert into old values (?, ?, ?, ?)",
            (
                (to_blob(file.location), section.number, file.stamp, file.fingerprint)
                for section in run_state.sections()
                for file in section.files
                if file.location.startswith("s3://")
            ),
        )
        query = "select section, stamp, fingerprint from old where location = ? and stamp != ?"
        with_old = (
            (file, scratch.execute(query, [to_blob(str(file.path)), file.entry.stamp]).fetchone())
            for file in files
        )
        for file, old in read_ahead(_if_unchanged, with_old):
            if old:
                number, stamp, _ = old
                row = number, to_blob(str(file.path)), file.entry.stamp
                scratch.execute("insert or replace into new values (?, ?, ?)", row)
                file = replace(file, entry=replace(file.entry, stamp=stamp))
            yield file
        for (number,) in scratch.execute("select distinct section from new").fetchall():
            stamps = scratch.execute("select location, stamp from new where section = ?", [number])
            _restamp(run_state, number, dict(stamps))


def _if_unchanged(
    pair: tuple[InputFile, tuple[int, str, str] | None],
) -> tuple[InputFile, tuple[int, str, str] | None]:
    """Drops the plan's section, stamp and fingerprint from a file whose content has changed."""
    file, old = pair
    return pair if old and file.path.has_content(file.entry, old[2]) else (file, None)


def _restamp(run_state: RunState, number: int, stamps: dict[bytes, str]) -> None:
    section = run_state.section(number)
    files = [
        replace(file, stamp=stamps.get(to_blob(file.location), file.stamp))
        for file in section.files
    ]
    restamped = replace(section, files=files).to_json()
    run_state.folder.write_json(f"plan/{section_name(number)}.json", restamped)
