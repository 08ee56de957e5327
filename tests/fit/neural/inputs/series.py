"""A new kind of input in one file: each row's repeated measurements, of any number."""

from dataclasses import dataclass

import numpy as np

from pyontram.data.inputs.scaling import Scaling
from pyontram.data.inputs.store import Features
from pyontram.fit.neural.inputs.base import Input
from pyontram.fit.neural.networks.perceptron import Perceptron


@dataclass(frozen=True, kw_only=True)
class Series(Input):
    """The network reads each series' mean, standard deviation and last value."""

    kind = "series"
    row_shape = (3,)
    what = "a series"

    name: str
    scaling: Scaling
    network: Perceptron

    @classmethod
    def claims(cls, request, expression):
        cells = request.cells(expression)
        return cells is not None and np.ndim(cells[0]) == 1 and len(set(map(len, cells))) > 1

    @classmethod
    def learn(cls, request, expressions):
        for name in request.encoder.parsed.columns(expressions):
            scaling = Scaling.learn(_summaries(request.table.columns[name]), reshape=True)
            series = cls(name=name, scaling=scaling, network=Perceptron(hidden=16))
            yield series, series.read(request.encoder.evaluator, request.table)

    def read(self, evaluator, table):
        return Features(self.scaling(_summaries(table.columns[self.name])))


def _summaries(cells):
    return np.array([[np.mean(cell), np.std(cell), cell[-1]] for cell in cells])
