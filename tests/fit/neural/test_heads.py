"""How the heads that predict linear columns share the wide image network with the outcome."""

import numpy as np
import pandas as pd
import pytest
import torch

import pyontram as pt
from pyontram.fit.neural.networks.convolutions import WIDE_FROM
from pyontram.fit.neural.training import Trainer, gather


@pytest.fixture
def trainer_of(monkeypatch):
    """Return a function that sets a fit up, and stops it before the first step."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(WIDE_FROM, 8))).add_prefix("x").assign(y=rng.integers(3, size=WIDE_FROM))
    inputs = {"img": rng.random((WIDE_FROM, 6, 6))}

    def stop(trainer, *_):
        raise StopIteration(trainer)

    def set_up(formula, **options):
        with pytest.raises(StopIteration) as stopped:
            pt.Polr(formula, data, inputs=inputs).fit(seed=0, ensemble=1, **options)
        return stopped.value.value

    monkeypatch.setattr(Trainer, "run", stop)
    return set_up


@pytest.mark.parametrize("formula", ["y ~ cs(img) + x0", "y ~ cs(img) + ."])
def test_heads_get_more_epochs_but_not_twice_as_many(trainer_of, formula):
    plain, corrected = (trainer_of(formula, inference=flag).schedule.epochs for flag in (False, True))
    assert plain < corrected < 2 * plain


def test_the_head_of_a_determined_column_pulls_no_harder_than_others(trainer_of):
    trainer, rows = trainer_of("y ~ cs(img) + x0"), torch.arange(64)[None]
    members = trainer.members.eval()

    def pull(log_variance):
        members.zero_grad()
        members.linear.log_variance.data.fill_(log_variance)
        trainer.loss(members, gather(trainer.stores, rows, trainer.device), rows)[1].sum().backward()
        return torch.cat([parameter.grad.flatten() for parameter in members.terms.parameters()]).norm()

    assert pull(0.0) < pull(-20.0) < pull(np.log(0.25))
