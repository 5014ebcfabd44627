import contextlib
import json
import shutil
from pathlib import Path

import pytest

from goodform.audit.intervals import wilson
from goodform.errors import InputError
from goodform.review import ReviewService, gold_rows
from tests.support.review.desks import backlog, exported
from tests.support.review.fixtures import PASSWORD, OpenQueue
from tests.support.review.runs import flag, invoice, write_part, write_run

TAX = {"/tax": flag()}
FAILED = {"status": "failed", "data": None, "fields": {}, "error": {"code": "x", "message": "no"}}


def test_a_run_is_followed_as_it_grows_and_is_rescored(queue_of, database, tmp_path):
    queue = queue_of([invoice("a", TAX), invoice("b") | FAILED], database, state="running")
    ada, sync = queue.reviewer(), queue.service.sync
    ada.save(ada.next(), ("edit", "/tax", 1))
    before = ada.get("statistics")
    Path(queue.run, "records/0000000-000000000.jsonl").touch()
    sync.once()
    assert ada.get("statistics") == before

    write_part(queue.run, 1, [invoice("c", TAX), invoice("c", TAX) | {"source": "again"}])
    write_part(queue.run, 0, [invoice("a", {"/paid": flag(0.6)}), invoice("b", TAX)])
    # An export goes by the run's flags, even before the store has caught up.
    rows = exported(queue.run, tmp_path, database=database, include_unreviewed=True)
    assert (rows["a"]["tax"], rows["a"]["goodform_flagged"]) == (1, ["/paid"])
    sync.once()
    assert ada.get("statistics")["records"] == {"ok": 0, "review": 4, "failed": 0}
    write_part(queue.run, 1, [invoice("c", TAX), invoice("c") | {"source": "again"}])
    sync.once()
    assert sorted(ada.clear()) == ["a", "b", "c"]
    assert exported(queue.run, tmp_path, database=database)["a"]["goodform_changed"] == ["/tax"]


def test_no_correction_is_lost_with_its_record(queue_of, database, tmp_path):
    queue = queue_of([invoice(name, TAX) for name in "abc"], database)
    ada, said = queue.reviewer(), []
    for _ in "ab":
        ada.save(ada.next(), ("edit", "/tax", 1))
    write_part(queue.run, 0, [invoice("a", TAX, total=5)])
    queue.service.sync.once()
    assert backlog(queue.service) == 0
    row = exported(queue.run, tmp_path, said, database=database)["a"]
    assert (row["tax"], row["total"]) == (1, 84)
    assert "other data now for 1 reviewed record" in said[0]
    assert "no longer has 1 reviewed record" in said[1]
    assert [row["id"] for row in gold_rows(queue.run, database)] == ["a", "b"]


def test_a_damaged_part_is_named_and_the_rest_is_read(queue_of):
    queue = queue_of([invoice("a", TAX)])
    Path(queue.run, "records/0000000-000000001.jsonl").write_text("[]\n")
    write_part(queue.run, 2, [invoice("b", TAX)])
    with pytest.raises(InputError, match=r"000000001\.jsonl is damaged"):
        queue.service.sync.once()
    assert backlog(queue.service) == 2


def test_another_store_is_refused(queue_of, database, tmp_path):
    run = queue_of([invoice("a", TAX)], database).run
    assert PASSWORD not in Path(run, "review.json").read_text()
    ReviewService.open(other := str(tmp_path / "other.db")).close()
    for wrong in (other, str(tmp_path / "missing.db")):
        with pytest.raises(InputError, match="is another store") as refusal:
            exported(run, tmp_path, database=wrong)
        assert PASSWORD not in str(refusal.value)
        with pytest.raises(InputError, match="is another store"):
            ReviewService.of_run(run, wrong)
    assert not (tmp_path / "missing.db").exists()
    if "://" in database:
        with pytest.raises(InputError, match="name it with --database"):
            exported(run, tmp_path)


def test_a_run_moves_with_its_store_and_misses_it(queue_of, tmp_path):
    queue = queue_of([invoice("a", TAX)])
    queue.reviewer().clear()
    queue.service.close()
    moved = shutil.copytree(queue.run, tmp_path / "moved")
    assert list(exported(str(moved), tmp_path)) == ["a"]
    (moved / "review.sqlite3").unlink()
    with pytest.raises(InputError, match="is gone or was replaced"):
        exported(str(moved), tmp_path)
    (moved / "review.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2; upgrade"):
        exported(str(moved), tmp_path)
    Path(queue.run, "review.json").unlink()
    assert list(exported(queue.run, tmp_path)) == ["a"]


def test_a_run_without_a_store_has_no_gold_and_gets_no_store(tmp_path):
    run = write_run(tmp_path / "run", [invoice("a", TAX)])
    assert list(gold_rows(run, None)) == []
    assert not list(Path(run).glob("review*"))


def test_the_word_that_turns_off_an_endpoints_store_names_no_file(queue_of, tmp_path):
    queue = queue_of([invoice("a", TAX)], "none")
    assert queue.service.repository.database.name == str(tmp_path / "run/review.sqlite3")
    queue.reviewer().clear()
    assert list(exported(queue.run, tmp_path, database="none")) == ["a"]


def test_a_run_in_s3_keeps_its_store_on_this_machine(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    run = write_run(f"s3://{s3.new_bucket()}/run", [invoice("a", TAX)])
    with contextlib.closing(ReviewService.of_run(run, None, 0)) as service:
        service.sync.once()
        assert OpenQueue(service, run, {}).reviewer().clear() == ["a"]
    assert len(list(tmp_path.glob("data/goodform/review/*.sqlite3"))) == 1
    assert exported(run, tmp_path)["a"]["goodform_confirmed"] == ["/tax"]


def test_the_original_file_is_found_by_the_plan(queue_of, tmp_path):
    queue = queue_of([invoice("a", TAX)])
    assert queue.client.get("api/records/1/original").text.startswith("🧾 Millbrook")
    (file := tmp_path / 'in "ü".html').write_text("<script>alert(1)</script>")
    stamp = f"{file.stat().st_size}:{file.stat().st_mtime_ns}"
    planned = {"label": "in.jsonl", "location": str(file), "stamp": stamp, "fingerprint": ""}
    Path(queue.run, "plan").mkdir()
    Path(queue.run, "plan/0000000.json").write_text(json.dumps({"files": [planned]}))
    reply = queue.client.get("api/records/1/original")
    assert (reply.content, reply.headers["content-type"]) == (
        file.read_bytes(),
        "application/octet-stream",
    )
    assert reply.headers["content-disposition"].endswith("''in%20%22%C3%BC%22.html")
    file.write_text("something else")
    assert "has changed" in queue.client.get("api/records/1/original").text
    file.unlink()
    assert "no longer at" in queue.client.get("api/records/1/original").text


def test_spot_checks_are_mixed_in_and_estimate_the_errors_left(queue_of, database):
    records = [invoice(f"flagged{n}", TAX) for n in range(10)]
    records += [invoice(f"fine{n}") for n in range(60)]
    queue = queue_of(records, database, sample=0.1, fields={"/items": {"review": "never"}})
    ada, order, checked, wrong = queue.reviewer(), [], 0, 0
    assert ada.get("statistics")["remaining_errors"]["estimate"] is None
    assert ada.get("items", reason="sample", field="/items/*/name")["total"] == 0
    while record := ada.next():
        order.append(record["id"][:4])
        for at in record["todo"]:
            is_sample = at != "/tax" or record["id"].startswith("fine")
            if is_sample:
                checked += 1
                if at == "/tax":
                    wrong += 1
            ada.save(record, ("absent" if at == "/tax" else "keep", at))
    assert "fine" in order[:10]
    figures = ada.get("statistics")
    errors = figures["remaining_errors"]
    assert (errors["checked"], errors["errors"]) == (checked, wrong)
    assert errors["unchecked"] == 70 * 6 - 10 - checked
    assert 0 < errors["low"] < errors["estimate"] < errors["high"]
    assert errors["estimate"] == round(errors["unchecked"] * wrong / checked)
    tax = figures["fields"][0]
    assert (tax["field"], tax["pass_rate"], tax["correction_rate"]) == ("/tax", 1 - 10 / 70, 1)


def test_spot_checks_picked_by_a_filter_do_not_skew_the_estimate(queue_of):
    ada = queue_of([invoice(str(n)) for n in range(8)], sample=1).reviewer()
    ada.clear(field="/tax")
    errors = ada.get("statistics")["remaining_errors"]
    assert errors["checked"] + errors["out_of_turn"] == 8
    assert errors["out_of_turn"] >= 7


def test_a_correction_that_awaits_its_second_approver_is_an_error(queue_of, database):
    records = [invoice(str(n)) for n in range(4)]
    ada = queue_of(records, database, sample=1, fields={"/tax": {"approvers": 2}}).reviewer()
    while record := ada.next():
        ada.save(record, *(("absent" if at == "/tax" else "keep", at) for at in record["todo"]))
    errors = ada.get("statistics")["remaining_errors"]
    assert (errors["errors"], errors["checked"], errors["out_of_turn"]) == (4, 44, 0)
    assert ada.get("statistics")["overall"]["unflagged_corrected"] == 4


def test_the_bound_takes_a_skipped_check_as_wrong(queue_of):
    ada = queue_of([invoice(str(n)) for n in range(10)], sample=0.3).reviewer()
    while record := ada.next():
        ada.save(record, *(("skip" if at == "/total" else "keep", at) for at in record["todo"]))
    errors = ada.get("statistics")["remaining_errors"]
    drawn = errors["checked"] + errors["skipped"]
    assert (errors["errors"], errors["skipped"] > 0) == (0, True)
    assert errors["rate_high"] == wilson(errors["skipped"] / drawn, drawn)[1]


def test_more_spot_checks_are_drawn_until_they_are_enough(queue_of, database):
    records = [invoice(str(n)) for n in range(12)]
    queue = queue_of(records, database, sample=0.05)
    ada = queue.reviewer()
    ada.clear()
    few = ada.get("statistics")["remaining_errors"]
    assert few["checked"] + few["more_checks"] == 73
    assert ada.post("spot-checks", count=few["more_checks"])["drawn"] == few["more_checks"]
    # They outlast a rescoring, and the setting's lower share.
    write_part(queue.run, 0, [record | {"audited": False} for record in records])
    queue.service.sync.once()
    ada.clear()
    enough = ada.get("statistics")["remaining_errors"]
    assert (enough["checked"], enough["more_checks"]) == (73, 0)
    assert enough["rate_high"] <= 0.05 < few["rate_high"]
    assert ada.post("spot-checks", count=1000)["drawn"] == 12 * 11 - 73


def test_the_interval_is_wilsons():
    assert wilson(0.1, 50) == pytest.approx((0.0435, 0.2136), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
