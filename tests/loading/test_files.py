import gzip

import pytest
from support import GALLERY, gallery

import hloexplorer as hx

CONTENT = (GALLERY / "softmax.hlo").read_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.hlo.gz", gzip.compress(CONTENT)),
        ("windows.txt", b"\xef\xbb\xbf" + CONTENT.replace(b"\n", b"\r\n")),
    ],
    ids=["gzip", "windows"],
)
def test_files_as_they_are_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert hx.load(tmp_path / name) == gallery("softmax")


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("missing.hlo", None, "No such file"),
        ("wide.hlo", CONTENT.decode().encode("utf-16"), "line 1: this is not UTF-8"),
        ("cut.gz", gzip.compress(CONTENT)[:-30], "ended before"),
        ("typo.hlo", CONTENT.replace(b"(shifted)", b"(shifed)"), r"typo\.hlo, line 22, column 40"),
    ],
    ids=["missing", "utf-16", "cut", "typo"],
)
def test_files_that_cannot_be_read(tmp_path, name, content, reason):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(hx.HloError, match=reason):
        hx.load(tmp_path / name)
