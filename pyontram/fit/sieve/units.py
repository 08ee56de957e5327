"""How much independent evidence the rows hold, when some stand for many subjects and others repeat one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DRAWS_PER_CATEGORY = 10


@dataclass(frozen=True)
class Units:
    """Per row, ``inputs`` numbers the distinct values of the networks' inputs, and ``clusters`` the clusters, if any.

    ``subjects`` is the sum of the frequencies, or the number of rows.
    """

    inputs: np.ndarray
    subjects: float
    clusters: np.ndarray | None = None

    @classmethod
    def of(cls, inputs: np.ndarray, frequencies: np.ndarray, cluster: np.ndarray | None) -> "Units":
        """Number the inputs and the clusters from 0. Small weights still leave a subject for each row."""
        clusters = None if cluster is None else pd.factorize(cluster)[0]
        return cls(pd.factorize(inputs)[0], max(float(frequencies.sum()), len(inputs)), clusters)

    @property
    def distinct(self) -> int:
        """The number of distinct inputs."""
        return int(self.inputs.max()) + 1

    def draws(self, targets: np.ndarray) -> np.ndarray:
        """Return, for each target, the number of independent draws of its noise.

        A patient's age stands beside the same scan at every visit, and is one draw however many visits there are.
        What varies between the visits of a cluster counts by Kish's design effect, Σ (a cluster's sum)² / Σ (rows)².
        """
        draws = np.full(targets.shape[1], float(self.subjects))
        if self.clusters is not None:
            centred = pd.DataFrame(targets - targets.mean(axis=0))
            sums = centred.groupby([self.clusters, self.inputs]).sum()
            draws /= np.fmax((sums**2).sum() / (centred**2).sum(), 1).to_numpy()
        first = np.unique(self.inputs, return_index=True)[1]
        shared = (targets[first[self.inputs]] == targets).all(axis=0)
        return np.where(shared, self.distinct, draws)

    def are_categories(self, draws: np.ndarray) -> bool:
        """Return whether the inputs take so few values that each can have its own effect, as a factor's levels do."""
        one_per_cluster = self.clusters is not None and self.distinct > (self.clusters.max() + 1) / 2
        return not one_per_cluster and DRAWS_PER_CATEGORY * self.distinct <= draws.max()

    def folds(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """Return one of ``count`` folds for each row, keeping clusters whole."""
        groups = np.arange(len(self.inputs)) if self.clusters is None else self.clusters
        return generator.permutation(groups.max() + 1)[groups] % count
