"""Simulated data with known coefficients beside a confounding network input.

The latent outcome is z = 0.7·x1 − 0.7·x2 + 1.5·u(B) + logistic noise, with x1 = u(B) + 0.6·ε.
"""

import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import logistic, norm

CUTS = [-1.5, 0, 1.5, 3]
FACES = "images/utkface.parquet"


@dataclass(frozen=True)
class Scenario:
    rows: int = 1_000
    pixels: int = 0
    """The side of the face that is B; without it, B is ten normal columns."""
    term: str = "cs"
    beta: float = 0.7
    variant: str = ""
    replicates: int = 200


SCENARIOS = {
    "tabular 3,000": Scenario(3_000),
    "unrelated 3,000": Scenario(3_000, variant="unrelated"),
    "tabular 600": Scenario(600),
    "image 3,000": Scenario(3_000, pixels=32, replicates=100),
    "image 600": Scenario(600, pixels=32, replicates=100),
    "image 64 x 64": Scenario(pixels=64, replicates=50),
    "no effect": Scenario(beta=0.0),
    "binary x1": Scenario(variant="binary"),
    "ci()": Scenario(term="ci"),
    "continuous": Scenario(variant="continuous"),
    "censored": Scenario(variant="censored"),
    "weights": Scenario(variant="weights"),
    "clusters": Scenario(variant="clusters"),
    "noise input": Scenario(variant="noise"),
}
OTHER_DESIGNS = {
    "factor": Scenario(variant="factor", replicates=30),
    "partly shared": Scenario(variant="shared", replicates=30),
    "dense 40 columns": Scenario(variant="dense", replicates=30),
    "rare x1": Scenario(variant="rare", replicates=30),
    "strong input": Scenario(variant="strong", replicates=30),
    "x1 almost determined": Scenario(variant="determined", replicates=30),
    "wide image network": Scenario(4_000, pixels=32, replicates=30),
}
"""Beyond the study's own list: other confounding and networks, to check that the method is not fitted to one kind."""


@dataclass(frozen=True)
class Draw:
    """``truth`` is by coefficient, and ``limit`` is the classical formula that knows u."""

    model: str
    formula: str
    limit: str
    data: pd.DataFrame
    options: dict
    inputs: dict
    truth: dict


@cache
def faces(folder: Path, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return grey faces, and u: the sum of central brightness, contrast and left-right imbalance."""
    cells = pd.read_parquet(folder / FACES, columns=["img"])["img"]
    images = np.stack([np.asarray(Image.open(io.BytesIO(c)).convert("L").resize((pixels, pixels))) for c in cells])
    quarter, half = pixels // 4, pixels // 2
    features = [
        images[:, quarter:-quarter, quarter:-quarter].mean(axis=(1, 2)),
        images.std(axis=(1, 2), dtype=np.float32),
        np.abs(images[:, :, :half].mean(axis=(1, 2)) - images[:, :, half:].mean(axis=(1, 2))),
    ]
    return images, _standardised(sum(map(_standardised, features)))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def draw(scenario: Scenario, seed, folder: Path | None = None) -> Draw:
    rng, n, variant = np.random.default_rng(seed), scenario.rows, scenario.variant

    def normal(*shape: int) -> np.ndarray:
        own = rng.normal(size=(n, *shape))
        # The two rows of a cluster share half of the variance of everything.
        return (own + rng.normal(size=(n // 2, *shape)).repeat(2, axis=0)) / 2**0.5 if variant == "clusters" else own

    if scenario.pixels:
        images, scores = faces(folder, scenario.pixels)
        picked = rng.choice(len(images), n, replace=False)
        inputs, u = images[picked], scores[picked]
    else:
        inputs = b = normal(40 if variant == "dense" else 10)
        u = np.sin(1.5 * b[:, 0]) + 0.5 * b[:, 1] * b[:, 2] + 0.5 * np.abs(b[:, 3]) + 0.5 * b[:, 4]
    if variant == "dense":
        u = 1.5 * np.tanh(inputs @ _standardised(np.cos(np.arange(40))) / 40**0.5)
    if variant == "noise":
        u = np.zeros(n)
    data = pd.DataFrame({"x1": u * (variant != "unrelated") + 0.6 * normal(), "x2": normal()})
    truth, linear, options = {"x1": scenario.beta, "x2": -0.7}, "x1 + x2", {}
    if variant == "binary":
        data["x1"] = (data["x1"] > 0.4).astype(float)
    if variant == "rare":
        data["x1"] = (u + rng.logistic(size=n) > 3.8).astype(float)
    if variant == "determined":
        data["x1"] = u + 0.1 * normal()
    if variant == "strong":
        data["x1"], u = normal(), 2.5 * u
    if variant == "shared":
        data["x1"] = inputs[:, 4] + np.cos(2 * inputs[:, 5]) + 0.5 * inputs[:, 6] * inputs[:, 0] + 0.6 * normal()
    z = scenario.beta * data["x1"] - 0.7 * data["x2"] + 1.5 * u
    if variant == "factor":
        level = np.digitize(0.7 * u + normal(), [-0.5, 0.5, 2.2])
        data["g"], z = np.array(list("abcd"))[level], z + np.array([0, 0.5, -0.5, 1.0])[level]
        truth, linear = truth | {"g[T.b]": 0.5, "g[T.c]": -0.5, "g[T.d]": 1.0}, linear + " + g"
    data["u"] = u
    model, response = "Polr", "y"
    if variant == "censored":
        model, response, truth = "Coxph", "Surv(time, event)", {name: -value for name, value in truth.items()}
        time, end = np.exp((z + np.log(rng.exponential(size=n))) / 3), rng.uniform(0.5, 4, n)
        data["time"], data["event"] = np.minimum(time, end), time <= end
    elif variant == "weights":
        # Frequencies: up to four subjects share their predictors, and those with equal outcomes share a row.
        subjects = np.arange(n).repeat(rng.integers(1, 5, n))
        y = np.digitize(z.to_numpy()[subjects] + rng.logistic(size=len(subjects)), CUTS)
        (rows, y), counts = np.unique([subjects, y], axis=1, return_counts=True)
        data, inputs = data.iloc[rows].assign(y=y, count=counts).reset_index(drop=True), inputs[rows]
        options = {"weights": "count"}
    else:
        noise = logistic.ppf(norm.cdf(normal()))
        data["y"] = np.digitize(z + noise, CUTS)
        if variant == "continuous":
            model, truth = "Colr", {name: -value for name, value in truth.items()}
            data["y"] = np.exp((z + noise) / 5)
        if variant == "clusters":
            data["patient"], options = np.arange(n) // 2, {"cluster": "patient"}
    limit = f"{response} ~ {linear}" + " + u" * (variant != "noise")
    return Draw(model, f"{response} ~ {linear} + {scenario.term}(B)", limit, data, options, {"B": inputs}, truth)
