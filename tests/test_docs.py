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


def simulated_reviews():
    """A small simulated stand-in for the reviews, which are not part of the project."""
    rng = np.random.default_rng(0)
    columns = {"rating": rng.integers(1, 6, 120), "age": rng.integers(18, 80, 120)}
    texts = [" ".join(words) for words in rng.choice(["poor", "fair", "fine"], (120, 8))]
    return pd.DataFrame(columns | {"text": texts, "split": ["train"] * 90 + ["test"] * 30})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, backbones):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pyontram.fit.neural.inputs.text.TEXT_ENCODER", backbones[0])
    simulated_reviews().to_parquet("clothing_reviews.parquet")
    text, names = page.read_text("utf-8"), {}
    blocks = BLOCK.findall(text)
    assert [language for language, _ in blocks].count("python") == text.count("```py"), "an example would not be run"
    for language, code in blocks:
        if language == "sh":
            assert all(main(shlex.split(line)[1:]) == 0 for line in code.splitlines() if line.startswith("pyontram "))
        else:
            exec(compile(code, str(page), "exec"), names)
    plt.close("all")
