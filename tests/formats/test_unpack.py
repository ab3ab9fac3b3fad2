import gzip
import os
import threading

import pytest

from ax_evals.errors import InvalidArgument
from ax_evals.formats.unpack import open_unpacked


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda data: gzip.compress(data[:600]) + gzip.compress(data[600:])]
)
def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch, pack):
    monkeypatch.setenv("AX_MAX_IMPORT_BYTES", "1000")
    path = tmp_path / "cases"
    path.write_bytes(pack(b"a" * 1000))
    with open_unpacked(path) as file:
        assert file.read() == b"a" * 1000
    path.write_bytes(pack(b"a" * 1001))
    with pytest.raises(InvalidArgument, match=r"1,000 bytes, unpacked \(AX_MAX_IMPORT_BYTES\)"), open_unpacked(path):
        pass


def test_a_cut_gzip_file_is_refused(tmp_path):
    path = tmp_path / "cases.gz"
    path.write_bytes(gzip.compress(b"a" * 1000)[:-6])
    with pytest.raises(InvalidArgument, match="damaged or incomplete"), open_unpacked(path):
        pass


def test_a_pipe_can_be_read(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=(gzip.compress(b"cases"),), daemon=True).start()
    with open_unpacked(path) as file:
        assert file.read() == b"cases"
