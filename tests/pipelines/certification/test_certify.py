import json
from pathlib import Path

import pytest

from goodform.contracts.calibration import document_key
from goodform.errors import InputError
from goodform.pipelines.certification.certify import CertifyOptions, certify
from goodform.records.run_folder import RunFolder
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support.review.browser import expect, is_on, press
from tests.support.review.desks import exported
from tests.support.review.runs import flag, record_of, write_part, write_run
from tests.support.schemas import record

SCHEMA = record(shop={"type": "string"}, total={"type": "number"})
RIGHT = {"shop": "Oak", "total": 5}


def receipts(count, wrong=()):
    """The wrong ones have the shop Elm, at a risk that is higher than the rest but unflagged."""
    risky = {"/shop": flag(0.1) | {"flagged": False}}
    return [
        record_of(str(n), RIGHT | {"shop": "Elm"}, risky, f"Oak {n}") | {"status": "ok"}
        if n in wrong
        else record_of(str(n), RIGHT, text=f"Oak {n}")
        for n in range(count)
    ]


def certified(run, max_error=0.2, database=None, **options):
    settings = Settings(database=database, review_sample=0)
    return certify(CertifyOptions(run, max_error, **options), settings)


def do_checks(desk, most=10**6):
    """As a reviewer who is always right. Returns how many documents that took."""
    for done in range(most):
        if not (found := desk.next(reason="check")):
            return done
        changes = [
            ("keep", at) if found["data"][at[1:]] == RIGHT[at[1:]] else ("edit", at, RIGHT[at[1:]])
            for at in found["todo"]
        ]
        desk.save(found, *changes)
    return most


def gold_file(folder, numbers, gold=RIGHT):
    path = folder / "gold.jsonl"
    path.write_text("".join(json.dumps({"id": n, "gold": gold}) + "\n" for n in numbers))
    return str(path)


def change_manifest(run, change):
    folder = RunFolder(storage_path(run))
    change(manifest := folder.required_manifest())
    folder.write_manifest(manifest)


def test_a_clean_run_is_certified_by_the_checks_that_it_asked_for(queue_of, database):
    queue = queue_of(receipts(100), database, schema=SCHEMA)
    ada = queue.reviewer()
    first = certified(queue.run, database=database)
    assert (first.certified, first.bound, first.checked) == (False, 1, 0)
    assert 10 < first.more_checks == first.waiting < 20
    assert certified(queue.run, database=database).waiting == first.waiting
    assert ada.bulk("keep")["decided"] == 0
    do_checks(ada, 5)
    assert certified(queue.run, database=database).more_checks == first.more_checks - 5
    assert do_checks(ada) == first.more_checks - 5
    last = certified(queue.run, database=database)
    assert (last.certified, last.checked, last.more_checks) == (True, first.more_checks, 0)
    assert 0.15 < last.bound <= 0.2

    ada.save(ada.get("records/1")["record"], ("keep", "/shop"))
    assert ada.get("statistics")["certificate"]["certified"]
    ada.save(ada.get("records/1")["record"], ("edit", "/total", 6))
    lapsed = ada.get("statistics")["certificate"]
    assert (lapsed["certified"], "reviewers have changed" in lapsed["lapsed"]) == (False, True)


@pytest.mark.parametrize("per", ["document", "field"])
def test_a_bad_run_passes_only_once_it_has_been_corrected_enough(queue_of, tmp_path, per):
    queue = queue_of(receipts(60, wrong=range(0, 60, 2)), schema=SCHEMA)
    advice = []
    while not (certificate := certified(queue.run, 0.1, per=per)).certified:
        advice += certificate.advice
        assert do_checks(queue.reviewer())
    still_wrong = [row for row in exported(queue.run, tmp_path).values() if row["shop"] != "Oak"]
    assert len(still_wrong) == 30 - certificate.errors
    assert len(still_wrong) / (60 if per == "document" else 120) <= certificate.bound <= 0.1
    assert any("A threshold of 0.08 would be likely to pass" in line for line in advice)


def test_checks_count_in_their_order_and_only_if_made_after_the_draw(queue_of):
    queue = queue_of(receipts(40), schema=SCHEMA)
    ada = queue.reviewer()
    for number in range(1, 41):
        ada.save(ada.get(f"records/{number}")["record"], ("keep", "/shop"), ("keep", "/total"))
    waiting = certified(queue.run).waiting
    hard = ada.next(reason="check")
    ada.save(hard, ("keep", "/shop"), ("skip", "/total"))
    assert do_checks(ada) == waiting - 1
    held_up = certified(queue.run)
    assert (held_up.checked, held_up.more_checks, held_up.waiting) == (0, 1, 1)
    ada.save(hard, ("keep", "/total"))
    assert certified(queue.run).certified


def test_only_new_flags_get_a_new_sample_and_the_old_one_is_not_forgotten(queue_of):
    queue = queue_of(records := receipts(200, wrong=range(100)), schema=SCHEMA)
    ada = queue.reviewer()
    certified(queue.run)
    do_checks(ada)
    before = certified(queue.run)
    change_manifest(queue.run, lambda manifest: manifest["contract"].update(version=2))
    assert "rescored" in ada.get("statistics")["certificate"]["lapsed"]
    assert certified(queue.run).errors == before.errors > 0

    write_part(queue.run, 0, [*records[:-1], record_of("199", RIGHT, {"/shop": flag()}, "Oak 199")])
    assert "records have changed" in ada.get("statistics")["certificate"]["lapsed"]
    after = certified(queue.run)
    assert (after.checked, after.advice[0]) == (0, "The run has had 1 other sample drawn.")
    assert ada.get("overview")["progress"]["checks_waiting"] == 2 * after.waiting
    write_part(queue.run, 0, records)
    assert certified(queue.run).errors == before.errors


def test_the_sample_does_not_vouch_for_later_changes_or_for_checks_taken_back(queue_of):
    queue = queue_of(receipts(30), schema=SCHEMA)
    ada = queue.reviewer()
    certified(queue.run)
    do_checks(ada)
    assert certified(queue.run).certified
    ada.post("undo", save=ada.get("internal/saves")["saves"][0]["save"])
    assert "taken back" in ada.get("statistics")["certificate"]["lapsed"]
    do_checks(ada)
    for number in range(1, 31):
        if not (unchecked := ada.get(f"records/{number}")["record"])["decisions"]:
            ada.save(unchecked, ("edit", "/total", 0))
    renewed = certified(queue.run)
    assert (renewed.certified, renewed.bound >= (30 - renewed.checked) / 30) == (False, True)


def test_fields_that_a_reviewer_added_are_drawn_too(queue_of):
    schema = record(tags={"type": "array", "items": {"type": "string"}})
    queue = queue_of([record_of("a", {"tags": []})], schema=schema)
    ada = queue.reviewer()
    ada.save(ada.get("records/1")["record"], ("insert", "/tags/0", "x"), ("insert", "/tags/0", "y"))
    certified(queue.run, 0, per="field")
    found = ada.next(reason="check")
    assert sorted(found["todo"]) == ["/tags", "/tags/0", "/tags/1"]
    ada.save(found, ("edit", "/tags/1", "z"), ("keep", "/tags/0"), ("keep", "/tags"))
    assert certified(queue.run, 0, per="field").errors == 1


def test_careful_review_of_only_the_labelled_documents_certifies_nothing(queue_of, tmp_path):
    records = [
        record_of(str(n), RIGHT | {"shop": "Elm"}, {"/shop": flag()}, str(n)) for n in range(60)
    ]
    queue = queue_of(records, schema=SCHEMA)
    ada = queue.reviewer()
    for number in range(1, 31):
        ada.save(ada.get(f"records/{number}")["record"], ("edit", "/shop", "Oak"))
    ada.bulk("keep")
    assert not certified(queue.run, gold=gold_file(tmp_path, range(30))).certified


def test_a_gold_file_is_judged_after_the_corrections(queue_of, tmp_path):
    queue = queue_of(receipts(100, wrong=range(0, 100, 5)), schema=SCHEMA)
    gold, ada = gold_file(tmp_path, range(40)), queue.reviewer()
    failed = certified(queue.run, 0.1, gold=gold)
    assert (failed.certified, failed.checked, failed.errors) == (False, 40, 8)
    assert "no number of further labels" in failed.advice[0]

    def correct(numbers):
        for number in numbers:
            ada.save(ada.get(f"records/{number + 1}")["record"], ("edit", "/shop", "Oak"))

    # To correct only what the labels point at says nothing of the rest.
    correct(range(0, 40, 5))
    assert certified(queue.run, 0.1, gold=gold).errors == 8
    correct(range(40, 100, 5))
    by_document, by_field = (
        certified(queue.run, 0.1, gold=gold, per=per) for per in ("document", "field")
    )
    assert (by_document.certified, by_document.errors) == (True, 0)
    # Eighty right fields show no more than their forty documents do.
    assert by_document.bound <= by_field.bound <= 0.1


def test_gold_that_was_fitted_on_or_is_incomplete_certifies_nothing(tmp_path):
    fitted = {"labels": 80, "fitted_on": [document_key(f"Oak {n}") for n in range(40)]}
    run = write_run(tmp_path / "run", receipts(300), schema=SCHEMA, calibration=fitted)
    reused = certified(run, gold=gold_file(tmp_path, range(40)))
    assert (reused.certified, reused.checked, reused.documents) == (False, 0, 260)
    assert "does not cover 40 documents" in reused.advice[0]
    assert certified(run, gold=gold_file(tmp_path, range(80))).checked == 40
    assert certified(run, gold=gold_file(tmp_path, range(80), {"shop": "Oak"})).errors == 40
    assert not list(Path(run).glob("review*"))
    with pytest.raises(InputError, match="no line of the gold file"):
        certified(run, gold=gold_file(tmp_path, ["stranger"]))
    change_manifest(run, lambda manifest: manifest["contract"]["calibration"].pop("fitted_on"))
    with pytest.raises(InputError, match="did not note on which documents"):
        certified(run, gold=gold_file(tmp_path, range(80)))


def test_a_run_that_is_unfinished_or_exports_nothing_is_not_certified(tmp_path):
    waiting = [record_of("a", RIGHT, {"/shop": flag()})]
    certificate = certified(write_run(tmp_path / "run", waiting, schema=SCHEMA))
    assert (certificate.certified, certificate.bound, certificate.documents) == (False, 1, 0)
    assert "1 document awaiting review" in certificate.advice[0]
    with pytest.raises(InputError, match="can't be certified yet"):
        certified(write_run(tmp_path / "other", receipts(3), "running", schema=SCHEMA))


def test_the_checks_are_done_on_the_page(queue_of, visit):
    queue = queue_of(receipts(1), schema=SCHEMA)
    certified(queue.run)
    page = visit(queue.app, "#dashboard")
    expect(page.locator(".certificate .figure")).to_have_text("Not certified at 20%")
    page.get_by_role("link", name="Check 2 values").click()
    is_on(page, "0", "/shop")
    expect(page.locator(".badge", has_text="To check")).to_have_count(2)
    press(page, "k", "k")
    certified(queue.run)
    page.get_by_role("link", name="See the dashboard").click()
    expect(page.locator(".certificate")).to_contain_text("Certified at 20%With 95% confidence")
