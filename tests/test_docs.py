"""Every Python example and pyontram command in the manual runs, page by page."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from pyontram.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


def simulated_knees():
    """A small simulated stand-in for the X-rays, which are not part of the project."""
    rng, rows = np.random.default_rng(0), np.arange(120)
    images = [b"P5 4 4 255 " + rng.bytes(16) for _ in rows]
    columns = {"kl_grade": rng.integers(5, size=120), "side": np.where(rows % 2, "L", "R"), "patient_id": rows // 2}
    return pd.DataFrame(columns | {"img": images, "split": np.where(rows < 90, "train", "test")})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated_knees().to_parquet("knee_kl.parquet")
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            assert all(main(shlex.split(line)[1:]) == 0 for line in code.splitlines() if line.startswith("pyontram "))
        else:
            exec(compile(code, str(page), "exec"), names)
    plt.close("all")
    assert names
