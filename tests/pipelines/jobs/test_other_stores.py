"""Jobs on stores that differ from plain S3 in their checksums, conditions or ETags."""

import base64
import io
import json
import pickle
import zlib

import pytest
from boto3.s3.transfer import TransferConfig

from goodform.errors import InputError, RunError, StorageError
from goodform.pipelines.jobs.job import JobOptions
from goodform.pipelines.runs.planned_file import PlannedFile
from goodform.settings import Settings
from goodform.storage import s3_client, s3_fingerprint, storage_path
from tests.support.s3_proxy import StoreProxy
from tests.support.stand_in import LocalJob, StandIn

MIB = 1 << 20
# For tests in which the server behind the proxy makes no difference.
on_moto = pytest.mark.parametrize("s3_server", ["moto"], indirect=True)


@pytest.fixture(scope="module")
def _proxies():
    """One address for each server, since boto takes a while to make a client."""
    proxies = {}
    yield proxies
    for proxy in proxies.values():
        proxy.shutdown()
        proxy.server_close()


@pytest.fixture
def store(s3, _proxies, monkeypatch):
    url = s3.client.meta.endpoint_url
    if url not in _proxies:
        _proxies[url] = StoreProxy(url)
    _proxies[url].reset()
    monkeypatch.setenv("AWS_ENDPOINT_URL", _proxies[url].url)
    return _proxies[url]


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


def run(bucket, output):
    task = StandIn()
    job = LocalJob(JobOptions([f"s3://{bucket}/in"], str(output), Settings()), task)
    with job.opened():
        job.run(lambda _: None)
    return [name.rpartition("/")[2] for name in task.seen]


def upload(s3, bucket, content, part_size=100 * MIB, name="a.txt"):
    config = TransferConfig(multipart_threshold=part_size, multipart_chunksize=part_size)
    s3.client.upload_fileobj(io.BytesIO(content), bucket, f"in/{name}", Config=config)
    return storage_path(f"s3://{bucket}/in/{name}")


def test_a_store_that_refuses_checksums_takes_a_job(s3, store, bucket, caplog):
    store.refuses_checksums = True
    upload(s3, bucket, b"A text.")
    assert run(bucket, f"s3://{bucket}/run") == ["a.txt"]
    assert "conditional writes" not in caplog.text


@on_moto
def test_it_also_takes_a_file_in_parts(s3, store, bucket):
    store.refuses_checksums = True
    with storage_path(f"s3://{bucket}/large").writing() as file:
        file.write(bytes(9 * MIB))
    assert s3.read(bucket, "large") == [bytes(9 * MIB)]


@on_moto
def test_the_users_own_checksum_setting_holds_also_on_a_worker(store, bucket, monkeypatch):
    store.refuses_checksums = True
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    sent = pickle.dumps(storage_path(f"s3://{bucket}/file"))
    monkeypatch.delenv("AWS_REQUEST_CHECKSUM_CALCULATION")
    with pytest.raises(StorageError, match="NotImplemented"):
        pickle.loads(sent).write(b"x")


def test_a_profiles_checksum_setting_holds_and_aws_keeps_botos_defaults(tmp_path, monkeypatch):
    def settings(**options):
        # Making a client sends nothing.
        keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "us-east-1"}
        config = s3_client.client.__wrapped__(tuple((keys | options).items())).meta.config
        return config.request_checksum_calculation, config.response_checksum_validation

    (tmp_path / "config").write_text("[default]\nresponse_checksum_validation = when_supported\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert settings(endpoint_url="http://127.0.0.1:1") == ("when_required", "when_supported")
    assert settings() == ("when_supported", "when_supported")


@pytest.mark.parametrize(
    ("conditions", "verb"),
    [("ignored", "ignores"), ("refused", "rejects"), ("never matched", "rejects")],
)
def test_a_store_without_conditional_writes_is_named_at_the_start_and_the_job_runs(
    s3, store, bucket, caplog, conditions, verb
):
    store.conditions = conditions
    upload(s3, bucket, b"One.")
    upload(s3, bucket, b"Two.", name="b.txt")
    job = LocalJob(JobOptions([f"s3://{bucket}/in"], f"s3://{bucket}/run", Settings()))
    with job.opened():
        assert caplog.text.count(f"s3://{bucket}/run {verb} conditional writes") == 1
        job.run(lambda _: None)
    assert len(s3.records(bucket, "run")) == 2
    assert s3.read(bucket, "run/lock") == []
    if verb == "rejects":
        path = storage_path(f"s3://{bucket}/part")
        first = path.swap(None, b"one")
        assert path.swap(first, b"two")
        assert (path.swap(first, b"three"), path.swap(None, b"three")) == (None, None)


def test_under_kms_the_same_content_resumes_and_other_content_does_not(s3, store, bucket, tmp_path):
    store.kms_key = 1
    upload(s3, bucket, b"One.")
    assert run(bucket, tmp_path) == ["a.txt"]
    store.kms_key = 2
    upload(s3, bucket, b"Two.", name="b.txt")
    assert run(bucket, tmp_path) == ["b.txt"]
    store.requests.clear()
    assert run(bucket, tmp_path) == []
    assert store.count("GET", f"/{bucket}/in/") == 0, "the plan has the new ETag"
    upload(s3, bucket, b"Uno.")
    with pytest.raises(InputError, match=r"a\.txt has changed"):
        run(bucket, tmp_path)


@on_moto
def test_a_checksum_that_the_store_keeps_saves_reading_the_file(s3, store, bucket):
    path = upload(s3, bucket, b"One.")
    crc32 = base64.b64encode(zlib.crc32(b"One.").to_bytes(4)).decode()
    fingerprints = []
    for name, value in (("crc64nvme", "AAAAAAAAAAA="), ("crc32", crc32)):
        store.kms_key += 1
        store.checksums = {f"x-amz-checksum-{name}": value}
        fingerprints.append(path.fingerprint(path.entry()))
        store.kms_key += 1
        assert path.has_content(path.entry(), fingerprints[-1])
    assert store.count("GET", f"/{bucket}/in/") == 0
    store.checksums = {}
    assert [path.has_content(path.entry(), each) for each in fingerprints] == [False, True]


@on_moto
def test_an_upload_in_other_parts_is_the_same_file(s3, store, bucket):
    content = b"0123456789" * 700_000
    path = upload(s3, bucket, content, 6 * MIB)
    in_parts = path.fingerprint(path.entry())
    assert store.count("GET", f"/{bucket}/in/") == 0
    upload(s3, bucket, content, 5 * MIB)
    # Earlier releases kept only the ETag.
    earlier = path.entry().stamp.strip('"')
    assert path.has_content(path.entry(), in_parts)
    upload(s3, bucket, content)
    whole = path.fingerprint(path.entry())
    assert path.has_content(path.entry(), earlier)
    upload(s3, bucket, content, 5 * MIB)
    assert path.has_content(path.entry(), whole)
    upload(s3, bucket, content[:-1] + b"x", 6 * MIB)
    assert not any(path.has_content(path.entry(), each) for each in (in_parts, earlier, whole))


@on_moto
def test_a_plan_of_an_earlier_release_resumes_under_kms(s3, store, bucket, tmp_path):
    store.kms_key = 1
    upload(s3, bucket, b"One.")
    run(bucket, tmp_path)
    plan = json.loads((tmp_path / "plan/0000000.json").read_text())
    plan["files"][0]["fingerprint"] = plan["files"][0]["stamp"].strip('"')
    (tmp_path / "plan/0000000.json").write_text(json.dumps(plan))
    assert run(bucket, tmp_path) == []


@on_moto
def test_a_worker_reads_a_file_that_was_uploaded_again_unless_it_changed(s3, store, bucket):
    store.kms_key = 1
    path = upload(s3, bucket, b"One.")
    file = PlannedFile("a.txt", str(path), path.entry().stamp, path.fingerprint(path.entry()), 1)
    store.kms_key = 2
    assert file.open(0).read() == b"One."
    upload(s3, bucket, b"Uno.")
    with pytest.raises(RunError, match="changed while the job was running"):
        file.open(0)


@on_moto
def test_planning_a_plain_bucket_asks_about_its_first_files_only(s3, store, bucket, monkeypatch):
    monkeypatch.setattr(s3_fingerprint, "_PLAIN_OBJECTS_TO_TRUST", 2)
    for number in range(5):
        upload(s3, bucket, b"One.", name=f"{number}.txt")
    folder = storage_path(f"s3://{bucket}/in")
    assert len({(folder / entry.name).fingerprint(entry) for entry in folder.entries()}) == 1
    assert (store.count("HEAD", f"/{bucket}/in/"), store.count("GET", f"/{bucket}/in/")) == (2, 0)
