"""`goodform extract --vision` on a private cluster, with real vLLM."""

import jsonschema

from tests.support.images import ticket_pdf
from tests.support.schemas import TICKET


def test_a_job_shows_the_model_each_files_own_pages(machine, vision_model):
    (folder := machine.folder / "in").mkdir()
    for colour in ("blue", "red"):
        (folder / f"{colour}.pdf").write_bytes(ticket_pdf(colour))

    command = machine.run(
        *("extract", "in", "--output", "run", "--model", vision_model, "--vision"),
        *("--schema", machine.write("s.json", TICKET), "--on-absent", "force"),
        GOODFORM_MAX_TOKENS="80",
    )

    assert command.code == 0, command.stderr
    blue, red = machine.records("run")
    assert blue["text"] == red["text"] == "Hours: 12"
    assert blue["fields"]["/title"]["probability"] != red["fields"]["/title"]["probability"]
    for record in (blue, red):
        jsonschema.validate(record["data"], TICKET)
        assert record["fields"]["/title"]["flagged"]
    assert machine.outside_contacts() == ""
