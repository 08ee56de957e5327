"""Free text as numbers: the tokens of a pretrained encoder, and the TF-IDF weights of its words."""

import itertools
import re
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

MAX_VOCABULARY = 50_000
LEAST_TEXTS = 3
"""A word or pair enters the vocabulary if so many texts have it."""
COMMON_WORDS = 1_500
_NO_CHECKSUM = 2**32
_WORD = re.compile(r"\w+(?:'\w+)?|[!?]")


def _hashes(text: str) -> np.ndarray:
    words = _WORD.findall(text.lower())
    grams = [*words, *map(" ".join, itertools.pairwise(words))]
    return np.unique(np.array([zlib.crc32(gram.encode(errors="replace")) for gram in grams], dtype=np.int64))


class Tokens:
    """Token ids ``(n, longest)`` padded with −1, and how many of the texts were ``cut`` short."""

    def __init__(self, ids: Tensor, cut: int) -> None:
        self.ids, self.cut = ids, cut

    def batch(self, rows: Tensor, device: torch.device) -> Tensor:
        """Return ``(*rows.shape, longest)``."""
        return self.ids[rows].to(device).long()

    def descriptors(self, rows: np.ndarray) -> Tensor:
        """Return none, since the text's words stand for it."""
        return torch.zeros(len(rows), 0, dtype=torch.float32)

    def cheapest_order(self) -> Tensor:
        """Return the rows by length, since texts of like length need little padding."""
        return (self.ids >= 0).sum(1).argsort(stable=True)


class Bags:
    """The TF-IDF weights, ``(n, words)``."""

    def __init__(self, weights: csr_array) -> None:
        self.weights = weights

    def batch(self, rows: Tensor, device: torch.device) -> Any:
        """Return word numbers, row starts and weights, and the shape of ``rows``."""
        picked = self.weights[rows.flatten().numpy()]
        parts = picked.indices.astype(np.int64), picked.indptr.astype(np.int64), picked.data
        return (*(torch.from_numpy(part).to(device) for part in parts), rows.shape)

    def descriptors(self, rows: np.ndarray) -> Tensor:
        """Return whether a text has each common word, and how many it has of the 100, 300, 1,000, ... commonest."""
        present = self.weights[rows] > 0
        ranked = np.argsort(-present.sum(axis=0), kind="stable")
        counts = [present[:, ranked[:most]].sum(axis=1) for most in (100, 300, 1_000, 3_000, len(ranked))]
        common = present[:, ranked[: min(COMMON_WORDS, len(rows))]].toarray()
        return torch.from_numpy(np.ascontiguousarray(np.column_stack([common, *counts]), dtype=np.float32))


@dataclass(frozen=True)
class Vocabulary:
    """The sorted CRC-32 ``checksums`` of words and word pairs, and their ``rarity``, 1 + log(texts / texts with it).

    A text's weights are the rarities of the words that it has, scaled to length 1.
    """

    checksums: np.ndarray
    rarity: np.ndarray

    @classmethod
    def learn(cls, texts: list[str]) -> "Vocabulary":
        """Take the commonest words and pairs of the training texts."""
        hashes, counts = np.unique(np.concatenate([_hashes(text) for text in texts]), return_counts=True)
        size = min(MAX_VOCABULARY, int((counts >= LEAST_TEXTS).sum()))
        common = np.sort(np.argsort(-counts, kind="stable")[:size])
        # The last entry matches no checksum; it keeps the search in range and the vocabulary non-empty.
        return cls(np.append(hashes[common], _NO_CHECKSUM), np.append(1 + np.log(len(texts) / counts[common]), 0.0))

    def encode(self, texts: list[str]) -> Bags:
        """Return the weights of any texts. Unknown words are left out."""
        found = []
        for hashes in map(_hashes, texts):
            at = np.searchsorted(self.checksums, hashes)
            found.append(at[self.checksums[at] == hashes])
        weights = np.concatenate([self.rarity[at] / (np.linalg.norm(self.rarity[at]) or 1) for at in found])
        starts = np.cumsum([0, *map(len, found)])
        shape = len(texts), len(self.checksums)
        return Bags(csr_array((weights.astype(np.float32), np.concatenate(found), starts), shape=shape))
