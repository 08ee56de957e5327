"""Network inputs B, and random functions of them that serve as the confounder u in the coverage study."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import norm, rankdata

COLUMNS = {500: (3, 6), 2_000: (3, 12), 8_000: (3, 20), 30_000: (3, 30)}
PARTS = {500: (1, 2), 2_000: (1, 3), 8_000: (2, 4), 30_000: (2, 5)}
"""The least and the most, by the number of rows. This rule was fixed before any tuning."""
PIXELS = 32


@dataclass(frozen=True)
class Confounder:
    """``frame`` holds B, which ``written`` names inside ``cs()``. ``other`` is a second function of B, unlike ``u``."""

    source: str
    frame: pd.DataFrame
    written: str
    parts: list[str]
    u: np.ndarray
    other: np.ndarray


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def between(rng: np.random.Generator, ends: tuple[int, int]) -> int:
    return int(rng.integers(ends[0], ends[1] + 1))


def _mixture(rng: np.random.Generator, parts: list[np.ndarray]) -> np.ndarray:
    return standardised(sum(rng.choice([-1, 1]) * rng.uniform(0.5, 1) * standardised(part * 1.0) for part in parts))


# Columns. Each part takes the columns in a random order, every one at mean 0 and variance 1.


def product(rng, b):
    return np.tanh(b[:, 0] * b[:, 1]) if rng.random() < 0.5 else b[:, 0].clip(-2.5, 2.5) * b[:, 1].clip(-2.5, 2.5)


def jump(rng, b):
    return _above(rng, b[:, 0])


def kink(rng, b):
    moved = b[:, 0].clip(-3, 3) - rng.uniform(-0.7, 0.7)
    return np.abs(moved) if rng.random() < 0.5 else np.maximum(moved, 0)


def ripple(rng, b):
    return np.cos(rng.uniform(2, 5) * b[:, 0] + rng.uniform(0, 2 * np.pi))


def ridge(rng, b):
    index = standardised(b[:, : (used := between(rng, (2, min(b.shape[1], 8))))] @ rng.normal(size=used))
    return np.sin(rng.uniform(1, 2) * index) if rng.random() < 0.5 else np.tanh(2 * index)


def tree(rng, b):
    leaf, rows = np.zeros(len(b), int), np.arange(len(b))
    above = np.column_stack([_above(rng, b[:, rng.integers(min(b.shape[1], 5))]) for _ in range(7)])
    for _ in range(3):
        leaf = 2 * leaf + 1 + above[rows, leaf]
    return rng.normal(size=15)[leaf]


def network(rng, b):
    used = min(b.shape[1], between(rng, (3, 5)))
    hidden = np.tanh(b[:, :used] @ rng.normal(size=(used, 8)) * 1.5 / used**0.5 + rng.normal(0, 0.5, 8))
    return np.maximum(hidden @ rng.normal(size=(8, 8)), 0) @ rng.normal(size=8)


def _above(rng, column):
    """Cut a column at a random quantile, leaving rows on both sides even if it has few values."""
    cut = np.quantile(column, rng.uniform(0.25, 0.75))
    return column > cut if cut < column.max() else column >= cut


COLUMN_PARTS: dict[str, Callable] = {f.__name__: f for f in (product, jump, kink, ripple, ridge, tree, network)}
COLUMN_SOURCES = ("normal", "uniform", "skewed", "correlated", "factors", "real table")


def columns(rng: np.random.Generator, rows: int, folder: Path | None) -> Confounder:
    """Draw a table, and u as a sum of random parts. Without a data folder there are no real tables."""
    source, width = str(rng.choice(COLUMN_SOURCES[: 6 if folder else 5])), between(rng, COLUMNS[rows])
    values = rng.normal(size=(rows, width))
    if source == "uniform":
        values = 4 * norm.cdf(values) - 2
    elif source == "skewed":
        values = np.exp(values * rng.uniform(0.3, 0.8, width))
    elif source == "correlated":
        values = values + rng.normal(size=(rows, 2)) @ rng.normal(0, 0.8, (2, width))
    frame = pd.DataFrame(values)
    if source == "factors":
        for name in frame.columns[: max(1, width // 3)]:
            frame[name] = rng.choice(list("abcdef")[: between(rng, (2, 6))], rows)
    elif source == "real table":
        table = real_table(folder, "winequality-white" if rows <= 2_000 and rng.random() < 0.5 else "diamonds")
        frame = table.iloc[rng.choice(len(table), rows, replace=False), rng.permutation(table.shape[1])[:width]]
    frame = frame.reset_index(drop=True).set_axis([f"b{at}" for at in range(frame.shape[1])], axis=1)
    numbers = standardised(np.column_stack([_as_numbers(rng, frame[name], source) for name in frame]))

    def part(name: str) -> np.ndarray:
        while np.ptp(found := COLUMN_PARTS[name](rng, rng.permutation(numbers, axis=1)) * 1.0) == 0:
            pass
        return found

    names = rng.choice(list(COLUMN_PARTS), between(rng, PARTS[rows])).tolist()
    u, other = _mixture(rng, [part(name) for name in names]), part(str(rng.choice(list(COLUMN_PARTS))))
    return Confounder(source, frame, ", ".join(frame), names, u, standardised(other))


def _as_numbers(rng: np.random.Generator, column: pd.Series, source: str) -> np.ndarray:
    """Give each level of a factor a random score. Real columns have gross outliers, so their ranks are taken."""
    if not pd.api.types.is_numeric_dtype(column):
        codes, levels = pd.factorize(column, sort=True)
        return rng.normal(size=len(levels))[codes]
    return rankdata(column) if source == "real table" else column.to_numpy()


@cache
def real_table(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(folder / f"tabular/{name}.csv", sep=";" if "wine" in name else ",").drop_duplicates()


# Images. A part may draw on the pictures; what it returns is a function of them as they then are.


def brightness(rng, pictures):
    return _window(rng, pictures, PIXELS // 2).mean(axis=(1, 2))


def contrast(rng, pictures):
    return _window(rng, pictures, 3 * PIXELS // 4).std(axis=(1, 2))


def imbalance(rng, pictures):
    first, second = np.split(pictures, 2, axis=between(rng, (1, 2)))
    return np.abs(first.mean(axis=(1, 2)) - second.mean(axis=(1, 2)))


def texture(rng, pictures):
    """Stripes or checks one pixel wide and up to 12 grey levels deep, over a sixteenth of the picture."""
    patch, (down, across) = _window(rng, pictures, PIXELS // 4), np.indices((PIXELS // 4,) * 2)
    pattern = (-1.0) ** [down, across, down + across][rng.integers(3)]
    patch += rng.uniform(0, 12, (len(pictures), 1, 1)) * pattern
    return (patch * pattern).mean(axis=(1, 2))


def spot(rng, pictures):
    """Two by two pixels, 70 grey levels brighter, anywhere in some of the pictures."""
    present = rng.random(len(pictures)) < rng.uniform(0.3, 0.7)
    for row in np.flatnonzero(present):
        _window(rng, pictures[row : row + 1], 2)[:] += 70
    return present


def edge(rng, pictures):
    """A diagonal line one pixel wide and 40 grey levels darker, anywhere in some of the pictures."""
    present = rng.random(len(pictures)) < rng.uniform(0.3, 0.7)
    for row in np.flatnonzero(present):
        _window(rng, pictures[row : row + 1], PIXELS // 3)[:] -= 40 * np.eye(PIXELS // 3)
    return present


def _window(rng, pictures, side):
    top, left = rng.integers(1, PIXELS - side, 2)
    return pictures[:, top : top + side, left : left + side]


FINE_PARTS: dict[str, Callable] = {f.__name__: f for f in (spot, edge, texture)}
BROAD_PARTS: dict[str, Callable] = {f.__name__: f for f in (brightness, contrast, imbalance)}


def images(rng: np.random.Generator, rows: int, folder: Path) -> Confounder:
    """Draw real faces or knees in grey. From 8,000 rows, one part of u always lies in fine detail."""
    source, parts = str(rng.choice(["faces", "knees"])), FINE_PARTS | BROAD_PARTS
    pool = real_pictures(folder, source)
    # The margin in brightness keeps what is drawn on a picture from being clipped.
    pictures = 52 + 0.47 * pool[rng.choice(len(pool), rows, replace=False)]
    chosen = set(rng.choice(list(parts), between(rng, PARTS[rows]) - (rows >= 8_000)).tolist())
    chosen |= {str(rng.choice(list(FINE_PARTS)))} if rows >= 8_000 else set()
    names = [name for name in parts if name in chosen]
    u, other = _mixture(rng, [parts[name](rng, pictures) for name in names]), brightness(rng, pictures)
    frame = pd.DataFrame({"img": list(pictures.round().clip(0, 255).astype(np.uint8))})
    return Confounder(source, frame, "img", names, u, standardised(other))


@cache
def real_pictures(folder: Path, source: str) -> np.ndarray:
    file = folder / "images" / {"faces": "utkface.parquet", "knees": "knee_kl.parquet"}[source]
    cells = pd.read_parquet(file, columns=["img"])["img"]
    return np.stack([np.asarray(Image.open(io.BytesIO(c)).convert("L").resize((PIXELS, PIXELS))) for c in cells])


# Text. ``present`` says which of the 300 commonest words each review has, the commonest first.


def keywords(rng, present):
    return present[:, rng.choice(100, 4, replace=False)] @ rng.normal(size=4)


def lexicon(rng, present):
    return present[:, rng.choice(np.arange(60, 300), 12, replace=False)].any(axis=1)


def wording(rng, present):
    return present @ rng.normal(size=present.shape[1])


def pairing(rng, present):
    return present[:, rng.choice(15, 2, replace=False)].all(axis=1)


def length(rng, present):
    return np.sqrt(present.sum(axis=1))


TEXT_PARTS: dict[str, Callable] = {f.__name__: f for f in (keywords, lexicon, wording, pairing, length)}


def texts(rng: np.random.Generator, rows: int, folder: Path) -> Confounder:
    """Draw real reviews, and u from their words."""
    reviews, present = real_reviews(folder)
    picked = rng.choice(len(reviews), rows, replace=False)
    names = rng.choice(list(TEXT_PARTS), between(rng, PARTS[rows])).tolist()
    u = _mixture(rng, [TEXT_PARTS[name](rng, present[picked]) for name in names])
    frame = pd.DataFrame({"review": reviews.iloc[picked].to_numpy()})
    return Confounder("reviews", frame, "text(review)", names, u, standardised(keywords(rng, present[picked])))


@cache
def real_reviews(folder: Path) -> tuple[pd.Series, np.ndarray]:
    reviews = pd.read_parquet(folder / "text/clothing_reviews.parquet", columns=["text"])["text"]
    words = reviews.str.lower().str.findall(r"[a-z']+").map(set)
    counts = words.map(sorted).explode().value_counts().sort_index().sort_values(ascending=False, kind="stable")
    common = counts.index[:300].tolist()
    return reviews, np.array([[word in found for word in common] for found in words])


INPUTS: dict[str, Callable] = {"columns": columns, "images": images, "text": texts}
