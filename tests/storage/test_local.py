from goodform.storage import storage_path


def test_a_listing_is_in_the_order_of_s3_keys_and_follows_no_loop(tmp_path):
    folder = storage_path(str(tmp_path))
    names = ["a-b", "a.txt", "a/inner", "a0"]
    for name in names:
        (folder / name).write(b"x")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "nothing")
    assert [entry.name for entry in folder.entries()] == names


def test_a_swap_needs_the_version_that_is_there(tmp_path):
    file = storage_path(str(tmp_path / "file"))
    assert file.swap("a version of no file", b"zero") is None
    first = file.swap(None, b"one")
    assert file.swap(None, b"two") is None
    second = file.swap(first, b"three")
    assert file.swap(first, b"four") is None
    assert file.read() == (b"three", second)


def test_a_link_to_a_file_keeps_its_name(tmp_path):
    (tmp_path / "real.txt").write_text("x")
    (tmp_path / "link.txt").symlink_to(tmp_path / "real.txt")
    assert storage_path(str(tmp_path / "link.txt")).entry().name == "link.txt"
