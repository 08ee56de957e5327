"""The words of free text, as TF-IDF weights. They complement a pretrained encoder, which blurs rare words."""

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
_WORD = re.compile(r"\w+(?:'\w+)?|[!?]")


def _hashes(text: str) -> np.ndarray:
    words = _WORD.findall(text.lower())
    grams = [*words, *map(" ".join, itertools.pairwise(words))]
    return np.unique(np.array([zlib.crc32(gram.encode(errors="replace")) for gram in grams], dtype=np.int64))


class Bags:
    def __init__(self, weights: csr_array) -> None:
        self.weights = weights

    def batch(self, rows: Tensor, device: torch.device) -> Any:
        """Return word numbers, row starts and weights, and the shape of ``rows``."""
        picked = self.weights[rows.flatten().numpy()]
        parts = picked.indices.astype(np.int64), picked.indptr.astype(np.int64), picked.data
        return (*(torch.from_numpy(part).to(device) for part in parts), rows.shape)


@dataclass(frozen=True)
class Words:
    """Checksums of the words and word pairs found in at least three texts, and their rarity."""

    name: str
    vocabulary: np.ndarray
    rarity: np.ndarray

    @classmethod
    def learn(cls, name: str, texts: list[str]) -> "Words":
        hashes, counts = np.unique(np.concatenate([_hashes(text) for text in texts]), return_counts=True)
        common = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_VOCABULARY, int((counts >= 3).sum()))])
        # The last entry matches no checksum; it keeps the search in range and the vocabulary non-empty.
        return cls(name, np.append(hashes[common], 2**32), np.append(1 + np.log(len(texts) / counts[common]), 0.0))

    def encode(self, texts: list[str]) -> Bags:
        found = []
        for hashes in map(_hashes, texts):
            at = np.searchsorted(self.vocabulary, hashes)
            found.append(at[self.vocabulary[at] == hashes])
        weights = np.concatenate([self.rarity[at] / (np.linalg.norm(self.rarity[at]) or 1) for at in found])
        starts = np.cumsum([0, *map(len, found)])
        shape = len(texts), len(self.vocabulary)
        return Bags(csr_array((weights.astype(np.float32), np.concatenate(found), starts), shape=shape))
