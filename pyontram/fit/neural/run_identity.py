"""What makes two training runs the same, so that one may resume the other or share its batches."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from pyontram.data.inputs import fingerprints
from pyontram.data.table import Table
from pyontram.fit.neural import checkpoint
from pyontram.fit.neural.terms import Term
from pyontram.formula.parts import Parsed


def of_run(parsed: Parsed, table: Table, terms: list[Term], members: nn.Module, *settings: Any) -> str:
    """Return a digest of all the data, the networks and the ``settings``.

    It takes the inputs as given, since their features differ in the last bits between machines. It leaves out the
    starting weights of a user's module, which are drawn anew whenever a script starts.
    """
    columns: Mapping[str, Any] = table.columns | {
        name: fingerprints.of_cells(cells)
        for name, cells in table.columns.items()
        if table.kinds[name] == "objects" and name not in parsed.texts
    }
    inputs = [part.identity for term in terms for part in term.inputs]
    parameters = [(name, tuple(part.shape), part.requires_grad) for name, part in members.named_parameters()]
    return checkpoint.fingerprint(columns, table.weights, table.cluster, inputs, str(members), parameters, settings)
