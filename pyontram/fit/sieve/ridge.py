"""Signal spread thinly over very many descriptors, such as words, of which no span can hold all."""

import numpy as np
import torch
from torch import Tensor

from pyontram.fit.sieve.span import Span, single

PRIOR_SHARE = 0.25
"""The share of a target's variance that the penalty expects the descriptors to explain. The outputs are rescaled by a
regression later, so this matters little."""
MOST_DESCRIPTORS = 3_000
"""More are replaced by so many random combinations."""


def leading_components(span: Span, descriptors: Tensor, count: int, generator: np.random.Generator) -> Tensor:
    """Return about the first principal components of what lies beyond the span (Halko, Martinsson and Tropp 2011)."""
    beyond = span.outside(span.root * descriptors)
    directions = single(generator.normal(size=(descriptors.shape[1], min(count, descriptors.shape[1]))))
    for _ in range(2):
        directions = torch.linalg.qr(beyond.T @ (beyond @ directions)).Q
    return descriptors @ directions


def ridge_by_fold(
    span: Span, descriptors: Tensor, x: np.ndarray, folds: np.ndarray, members: int, generator: np.random.Generator
) -> np.ndarray:
    """Return ridge regressions of x on the descriptors beside the span, ``(members, rows, columns)``.

    Member k leaves out fold k, as the networks' does. The result is in the span's weighted form, and lies outside it.
    """
    if descriptors.shape[1] > MOST_DESCRIPTORS:
        descriptors = descriptors @ single(generator.normal(size=(descriptors.shape[1], MOST_DESCRIPTORS)))
    beyond = span.outside(span.root * descriptors)
    beyond /= beyond.norm(dim=0).max().clamp(min=1e-12)
    design = torch.cat([beyond, *(block.basis for block in span.blocks)], dim=1)
    targets, width = span.root * single(x), beyond.shape[1]
    penalty = torch.full((design.shape[1],), 1e-3, dtype=torch.float32)
    penalty[:width] += float(beyond.square().sum()) / span.units * (1 - PRIOR_SHARE) / PRIOR_SHARE
    parts = [(design[folds == member], targets[folds == member]) for member in range(members)]
    grams, products = [rows.T @ rows for rows, _ in parts], [rows.T @ values for rows, values in parts]
    gram, product = torch.stack(grams).sum(dim=0) + penalty.diag(), torch.stack(products).sum(dim=0)
    slopes = [
        torch.cholesky_solve(product - own_product, torch.linalg.cholesky(gram - own_gram))[:width]
        for own_gram, own_product in zip(grams, products)
    ]
    return torch.stack([beyond @ slope for slope in slopes]).double().numpy()
