import fnmatch
import inspect
import json
import re

import botocore.session

from goodform.storage import s3
from tests.support.monitoring import INFRA

STATEMENTS = json.loads((INFRA / "s3-policy.json").read_text())["Statement"]
NEEDS = {
    "head_object": {"s3:GetObject"},
    "get_object": {"s3:GetObject"},
    "list_objects_v2": {"s3:ListBucket"},
    "put_object": {"s3:PutObject"},
    "upload_file": {"s3:PutObject", "s3:AbortMultipartUpload"},
    "delete_object": {"s3:DeleteObject"},
}


def allowed(path):
    return {
        action
        for statement in STATEMENTS
        for action in statement["Action"]
        if any(fnmatch.fnmatch(f"arn:aws:s3:::{path}", r) for r in statement["Resource"])
    }


def test_the_policy_grants_exactly_the_calls_that_storage_makes():
    operations = botocore.session.get_session().get_service_model("s3").operation_names
    transfers = {"upload_file", "upload_fileobj", "download_file", "download_fileobj", "copy"}
    known = {*map(botocore.xform_name, operations), *transfers}
    assert known & set(re.findall(r"\w+", inspect.getsource(s3))) == NEEDS.keys()
    granted = {action for statement in STATEMENTS for action in statement["Action"]}
    assert granted == set().union(*NEEDS.values())


def test_the_job_can_only_read_its_inputs_and_write_its_run():
    job = (INFRA / "kubernetes/job/rayjob.yaml").read_text()
    inputs, output = re.findall(r"s3://(\S+)", job)
    # A job first asks whether its input is a single file.
    assert allowed(inputs) == allowed(f"{inputs}/a.pdf") == {"s3:GetObject"}
    assert allowed(f"{output}/manifest.json") == set().union(*NEEDS.values()) - {"s3:ListBucket"}
    assert allowed("YOUR-BUCKET") == {"s3:ListBucket"}
    assert allowed("YOUR-BUCKET/elsewhere") == set()
