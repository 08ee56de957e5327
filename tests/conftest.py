import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings

from pyontram.cli import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite the files in tests/report/golden")


def simulate(rows=400, seed=0):
    """Simulated predictors with an ordinal, a continuous and a censored outcome."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.uniform(1, 3, rows), "g": rng.choice(list("abc"), rows)})
    data["s"], data["w"], data["id"] = (rng.choice(["u", "v"], rows), rng.integers(1, 4, rows), np.arange(rows) // 2)
    latent = data["x"] + 0.5 * (data["g"] == "b") + np.sin(3 * data["z"]) + rng.logistic(size=rows)
    value, end = np.exp(latent / 5 + 1), rng.uniform(2, 7, rows)
    return data.assign(
        y=np.digitize(latent, [-1.5, 0, 1.5]), value=value, time=np.minimum(value, end), event=value <= end
    )


@pytest.fixture
def data():
    return simulate()


@pytest.fixture
def pictures():
    """Simulated grey pictures whose brightness raises the outcome."""
    rng = np.random.default_rng(0)
    light, x = rng.uniform(40, 215, 200), rng.normal(size=200)
    images = np.clip(light[:, None, None] + rng.normal(0, 10, (200, 12, 12)), 0, 255).astype(np.uint8)
    y = np.digitize((light - 128) / 20 + x + rng.logistic(size=200), [-2, 2])
    return pd.DataFrame({"img": list(images), "x": x, "y": y, "light": light})


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    """Tiny untrained models in folders, which load as pretrained ones do."""
    import transformers  # slow, and the worker processes that import this file do not need it

    text, vision = tmp_path_factory.mktemp("text"), tmp_path_factory.mktemp("vision")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "poor", "fair", "fine", "wine"]
    transformers.BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(text)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(text)
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
        transformers.ResNetModel(config).save_pretrained(vision)
    (vision / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.2, 0.2]}')
    return text, vision


@pytest.fixture
def run(capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call
