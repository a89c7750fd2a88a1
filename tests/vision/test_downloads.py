import gzip
import io
import lzma
import random
import shutil
import tarfile
import threading
import zipfile
from types import SimpleNamespace
from urllib.error import URLError

import pytest

from rushlight.io import _download
from rushlight.vision.datasets import utils

CONTENT = random.Random(0).randbytes(300)


def test_a_file_is_fetched_again_only_if_its_checksum_differs(server, tmp_path):
    server.files["/a.bin?v=1"] = b"abc"
    url, md5 = f"{server.url}/a.bin?v=1", "900150983cd24fb0d6963f7d28e17f72"
    (tmp_path / "a.bin").write_bytes(b"old")
    assert not utils.check_integrity(tmp_path / "a.bin", md5)
    for _ in range(2):
        utils.download_url(url, tmp_path, md5=md5)
    assert ((tmp_path / "a.bin").read_bytes(), len(server.requests)) == (b"abc", 1)


def redirect(handler):
    handler.send_response(302)
    handler.send_header("Location", "/file")
    handler.end_headers()


def test_redirects(server, tmp_path):
    server.files = {"/moved": redirect, "/file": CONTENT}
    utils.download_url(f"{server.url}/moved", tmp_path / "new", "copy")
    assert (tmp_path / "new/copy").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("answer", "md5", "cause"),
    [
        (None, None, "404"),
        (b"<html>Please log in", "0" * 32, "its md5 is"),
        (lambda handler: handler.send(CONTENT, 500), None, "200 bytes before the end"),
        (lambda handler: None, None, "closed connection"),
        (redirect, None, "redirect"),
    ],
)
def test_a_failure_leaves_nothing_and_gives_the_remedy(server, tmp_path, answer, md5, cause):
    server.files["/file"] = answer
    with pytest.raises(URLError, match=f"(?s){server.url}/file: .*{cause}.*save it as {tmp_path}"):
        utils.download_url(f"{server.url}/file", tmp_path, md5=md5)
    assert not list(tmp_path.iterdir())


def test_a_silent_server_times_out(server, tmp_path, monkeypatch):
    monkeypatch.setattr(_download, "TIMEOUT_SECONDS", 0.05)
    over = threading.Event()
    server.files["/file"] = lambda handler: over.wait(30)
    with pytest.raises(RuntimeError, match="timed out"):
        utils.download_url(f"{server.url}/file", tmp_path)
    over.set()


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CONTENT)
    return file.getvalue()


def tarred(*names, kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(CONTENT), kind, "other"
            archive.addfile(member, io.BytesIO(CONTENT))
    return file.getvalue()


def files_in(folder):
    paths = (each for each in folder.rglob("*") if each.is_file())
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in paths}


@pytest.mark.parametrize(
    ("name", "content", "made"),
    [
        ("a.zip", zipped("x/1", "x\\2"), ["x/1", "x/2"]),
        ("a.v1.tar.gz", tarred("./x/1", "y"), ["x/1", "y"]),
        ("a.TGZ", tarred("y"), ["y"]),
        ("a.bin.gz", gzip.compress(CONTENT), ["a.bin"]),
        ("a.xz", lzma.compress(CONTENT), ["a"]),
    ],
    ids=["zip", "tar.gz", "tgz", "gz", "xz"],
)
def test_unpacking(server, tmp_path, name, content, made):
    server.files[f"/{name}"] = content
    for _ in range(2):
        utils.download_and_extract_archive(f"{server.url}/{name}", tmp_path, remove_finished=True)
        assert files_in(tmp_path) == dict.fromkeys(made, CONTENT)


def test_an_archive_stays_in_its_folder(tmp_path):
    for name, content in (
        ("a.zip", zipped("fine", "../../stray")),
        ("a.zip", zipped("..\\..\\stray")),
        ("a.tgz", tarred("fine", str(tmp_path / "stray"))),
        ("a.tgz", tarred("link", kind=tarfile.SYMTYPE)),
    ):
        (archive := tmp_path / name).write_bytes(content)
        with pytest.raises(RuntimeError, match=r"outside the folder|a link"):
            utils.extract_archive(archive, tmp_path / "out")
        assert files_in(tmp_path) == {name: content}
        archive.unlink()


def test_an_archive_may_not_fill_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=500))
    (tmp_path / "a.zip").write_bytes(zipped("1", "2"))
    with pytest.raises(RuntimeError, match="fill the disk"):
        utils.extract_archive(tmp_path / "a.zip")


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tgz", tarred)])
def test_a_mutated_archive_gives_true_content_or_none(tmp_path, name, pack):
    rng = random.Random(0)
    for trial in range(120):
        content = bytearray(pack("x", "y"))
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        (tmp_path / name).write_bytes(content[: rng.choice([None, rng.randrange(len(content))])])
        try:
            utils.extract_archive(tmp_path / name, folder := tmp_path / str(trial))
        except RuntimeError:
            assert not list(folder.iterdir())
        else:
            assert set(files_in(folder).values()) == {CONTENT}
