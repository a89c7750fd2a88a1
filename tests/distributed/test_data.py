import pytest

from rushlight.distributed import _data


@pytest.fixture
def data(tmp_path, monkeypatch):
    folder = tmp_path / "data"
    (folder / "a b?é").mkdir(parents=True)
    (folder / "a b?é" / "x.bin").write_bytes(bytes(range(256)) * 999)
    (tmp_path / "data-secret").write_text("secret")
    (folder / "link").symlink_to(tmp_path / "data-secret")
    with _data.served([folder], "127.0.0.1", 0) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield folder


def test_a_folder_is_copied_without_links_that_leave_it(data, tmp_path):
    assert _data.fetched(data) == data
    _data._download(data, copy := tmp_path / "copy")
    (only,) = [each for each in copy.rglob("*") if each.is_file()]
    assert only.read_bytes() == (data / only.relative_to(copy)).read_bytes()


@pytest.mark.parametrize("name", ["link", "../data-secret", "..", "missing", "%2e%2e/data-secret"])
def test_nothing_else_is_served(data, tmp_path, name):
    with pytest.raises(FileNotFoundError, match="Not Found"):
        _data._download(data / name, tmp_path / "copy")


def test_the_token_is_needed(data, tmp_path, monkeypatch):
    monkeypatch.setenv(_data._TOKEN, "wrong")
    with pytest.raises(FileNotFoundError, match="Forbidden"):
        _data._download(data, tmp_path / "copy")
