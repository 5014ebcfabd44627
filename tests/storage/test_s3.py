import io

from goodform.storage import storage_path


def test_an_open_file_seeks_from_the_start_the_position_and_the_end(s3):
    path = storage_path(f"s3://{s3.new_bucket()}/file")
    path.write(b"0123456789")
    with path.open() as file:
        # Without the buffer, each seek reaches our own code.
        raw = file.raw
        assert (raw.seek(2), raw.read(2)) == (2, b"23")
        assert (raw.seek(1, io.SEEK_CUR), raw.read(2)) == (5, b"56")
        assert (raw.seek(-1, io.SEEK_END), raw.read()) == (9, b"9")


def test_a_path_carries_the_first_of_each_options_variables_that_is_set(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:2")
    monkeypatch.setenv("AWS_REGION", "")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    options = dict(storage_path("s3://bucket/key").options)
    assert (options["endpoint_url"], options["region_name"]) == ("http://127.0.0.1:1", "eu-west-1")
