import errno
import io
from contextlib import contextmanager

import pytest
import torch

import pyontram as pt
from pyontram import atomic
from pyontram.fit.neural import checkpoint

STATE = {"seed": 1, "fingerprint": "a", "weights": [torch.arange(1.0, 5000), torch.arange(1.0, 3000)]}


def test_damage_anywhere_is_found(tmp_path):
    path = tmp_path / "run"
    checkpoint.write(path, STATE)
    whole = path.read_bytes()
    assert torch.equal(checkpoint.read(path)["weights"][1], STATE["weights"][1])
    zeroed = [(whole[:at] + bytes(4096) + whole[at + 4096 :])[: len(whole)] for at in range(0, len(whole) - 99, 512)]
    for content in (*zeroed, whole[: len(whole) // 2], b""):
        path.write_bytes(content)
        with pytest.raises(pt.PyontramError, match="damaged"):
            checkpoint.read(path)


@pytest.mark.parametrize("room", [0, 700, 10_000, 32_500])
def test_a_full_disk_keeps_the_last_checkpoint(room, tmp_path, monkeypatch):
    class Disk(io.BytesIO):
        def write(self, content):
            if self.tell() + len(content) > room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content)

    @contextmanager
    def replacing(path):
        with atomic.replacing(path):
            yield Disk()

    path = tmp_path / "run"
    checkpoint.write(path, STATE)
    monkeypatch.setattr(checkpoint, "replacing", replacing)
    with pytest.raises(pt.PyontramError, match="No space left.*unchanged"):
        checkpoint.write(path, STATE | {"seed": 2})
    assert checkpoint.read(path)["seed"] == 1 and list(tmp_path.iterdir()) == [path]
