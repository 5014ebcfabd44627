"""The OCR stage on a cluster from `ray start`, with S3 in and out."""

import pytest

from tests.support.ray_cluster import RayCluster
from tests.support.scans import scan_of, scanned_pdf

FILES = 12


@pytest.mark.parametrize("s3_server", ["seaweedfs"], indirect=True)
def test_ocr_has_its_own_workers_and_outlives_their_deaths(machine, s3):
    bucket = s3.new_bucket()
    for number in range(FILES):
        pages = (scan_of(f"Order {number} sheet {sheet}") for sheet in (1, 2, 3))
        s3.client.put_object(Bucket=bucket, Key=f"in/{number:02}.pdf", Body=scanned_pdf(*pages))
    # The engine's stand-in takes one CPU, and the two OCR workers reserve the others.
    RayCluster(machine, cpus=1, **s3.variables).add_node(cpus=2)
    job = machine.start(
        *(f"s3://{bucket}/in", f"s3://{bucket}/run"),
        module="tests.support.stand_in",
        GOODFORM_OCR_WORKERS="2",
        GOODFORM_PART_ROWS="2",
        GOODFORM_ENGINE__REPLICAS="1",
    )
    job.until(lambda: len(machine.named("(OcrStage)")) == 2 and s3.records(bucket, "run"))
    for worker in machine.named("(OcrStage)"):
        worker.kill()
    assert len(s3.records(bucket, "run")) < FILES

    assert job.wait().code == 0, job.stderr
    assert [record["text"] for record in s3.records(bucket, "run")] == [
        "\n\n".join(f"Order {number} sheet {sheet}" for sheet in (1, 2, 3))
        for number in range(FILES)
    ]
    assert s3.read(bucket, "run/ocr/") == []
    assert machine.outside_contacts() == ""
