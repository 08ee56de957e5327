"""Decide, for each network term, which inputs it has and what reads each of them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from pyontram.errors import PyontramError, listing, nearest
from pyontram.formula.design import Design
from pyontram.formula.encoder import Encoder
from pyontram.formula.evaluate import Evaluator
from pyontram.formula.parse import Network
from pyontram.formula.table import Table
from pyontram.inputs.image import Images, Pixels
from pyontram.inputs.options import Cnn, Pretrained
from pyontram.inputs.pretrained import Backbone
from pyontram.inputs.tabular import Features, Scaling, Tabular
from pyontram.inputs.text import Words
from pyontram.partitions import Partitions

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Tokens:
    def __init__(self, ids: Tensor) -> None:
        self.ids = ids

    def batch(self, rows: Tensor, device: torch.device) -> Any:
        return self.ids[rows].to(device).long()


@dataclass(frozen=True)
class Branch:
    """One input of a term, and the kind of ``network`` on it.

    The kinds are mlp, cnn, words, frozen (an MLP on a backbone's features), tuned and custom. A ``source``
    that is a string is a text column.
    """

    network: str
    source: Tabular | Images | Words | str
    backbone: Backbone | None = None
    scaling: Scaling | None = None
    options: Cnn | None = None
    shape: tuple[int, ...] | None = None
    """Of one row of an array that reaches a user's network as it is."""

    def encode(self, evaluator: Evaluator, table: Table, device: torch.device, progress: bool = False) -> Any:
        """Return an object whose ``batch(rows, device)`` gives the network's input."""
        source = self.source
        if isinstance(source, Tabular):
            return source.encode(evaluator, table)
        if isinstance(source, Words):
            return source.encode(_texts(table, source.name))
        if self.backbone is None or self.network == "tuned":
            return source.encode(table) if isinstance(source, Images) else Tokens(self._ids(table))
        features = self.embed(table, device, progress)
        return Features(features if self.scaling is None else self.scaling(features))

    def _ids(self, table: Table) -> Tensor:
        assert self.backbone is not None and isinstance(self.source, str)
        return self.backbone.tokenise(_texts(table, self.source))

    def embed(self, table: Table, device: torch.device, progress: bool) -> np.ndarray:
        assert self.backbone is not None
        store: Pixels | Tokens
        if isinstance(self.source, Images):
            store, order = self.source.encode(table), torch.arange(len(table))
        else:
            store = Tokens(self._ids(table))
            order = (store.ids >= 0).sum(1).argsort(stable=True)  # texts of like length need little padding
        blocks = tqdm(order.split(32), desc=self.backbone.name, disable=not progress, leave=False)
        return self.backbone.embed((store.batch(rows, device) for rows in blocks), device)[order.argsort().numpy()]

    def describe(self) -> str:
        source = self.source
        if isinstance(source, Images):
            what = f"{source.height} x {source.width} x {source.channels} images"
        elif isinstance(source, Tabular):
            what = f"{source.width} column{'s' * (source.width > 1)}"
        else:
            what = f"{len(source.vocabulary) - 1:,} words and pairs" if isinstance(source, Words) else "text"
        name = self.backbone.name if self.backbone else ""
        kinds = {
            "mlp": "MLP",
            "cnn": "CNN",
            "words": "linear layer",
            "frozen": f"frozen {name}",
            "tuned": f"fine-tuned {name}",
        }
        return f"{kinds.get(self.network, 'your own network')} on {what}"


@dataclass(frozen=True)
class TermPlan:
    """``key`` is the entry of ``nets`` that holds the user's own module, if the term has one."""

    label: str
    intercept: bool
    branches: list[Branch]
    key: str | None = None


def _texts(table: Table, name: str) -> list[str]:
    cells = table.columns[name]
    table.refuse(np.array([not isinstance(c, str) for c in cells], bool), f"{name} is not text", "Convert it to str.")
    return list(cells)


def plan(
    encoder: Encoder, table: Table, nets: Mapping[str, Any], device: torch.device, progress: bool
) -> tuple[list[TermPlan], list[list[Any]]]:
    """Learn every term's encodings; return them, and the encoded training inputs."""
    parsed = encoder.parsed
    keys = [[n.label, *parsed.columns([*n.inputs, *n.texts])] for n in parsed.networks]
    known = [key for group in keys for key in group]
    if unknown := [key for key in nets if key not in known]:
        hint = nearest(str(unknown[0]), known)
        raise PyontramError(f"nets names {listing(unknown)}, but the networks' inputs are {listing(known)}.{hint}")
    terms, stores = [], []
    for network, group in zip(parsed.networks, keys):
        key = next((key for key in group if isinstance(nets.get(key), nn.Module)), None)
        branches = list(_branches(network, encoder, table, nets, key is not None))
        if key is not None and len(branches) > 1:
            raise PyontramError(
                f"Your own network reads one kind of input, but {network.label} mixes several. Split the term."
            )
        encoded = [branch.encode(encoder.evaluator, table, device, progress) for branch in branches]
        for at, branch in enumerate(branches):
            if branch.backbone is not None and branch.network != "tuned":
                features = encoded[at].values.numpy()
                scaling = Scaling.learn(features.astype(float), reshape=False)
                branches[at], encoded[at] = replace(branch, scaling=scaling), Features(scaling(features))
        terms.append(TermPlan(network.label, network.intercept, branches, key))
        stores.append(encoded)
    return terms, stores


def _branches(
    network: Network, encoder: Encoder, table: Table, nets: Mapping[str, Any], custom: bool
) -> Iterator[Branch]:
    parsed, columns, vectors = encoder.parsed, [], []

    def choice(name: str, *allowed: type) -> Any:
        value = nets.get(name, nets.get(network.label))
        value = Pretrained(value) if isinstance(value, str | os.PathLike) else value
        if value is not None and not isinstance(value, (nn.Module, *allowed)):
            kinds = ", ".join(["a torch.nn.Module", *(f"pt.{kind.__name__}(...)" for kind in allowed)])
            raise PyontramError(f"nets gives {value!r} for {name!r}, which takes only {kinds}.")
        return value

    for expression in network.inputs:
        name = parsed.column(expression)
        if name is None or encoder.schema[name].kind != "objects":
            columns.append((expression,))
            if name is not None and name in nets:
                choice(name)
            if name is not None and len(encoder.schema[name].levels) > max(len(table) // 2, 20):
                raise PyontramError(
                    f"In {network.label}: {name!r} has a different text in most rows. Write text({name}) for free "
                    "text, give image files their extension, or leave out an identifier."
                )
        elif isinstance(cell := table.columns[name][0], np.ndarray | list | Tensor) and np.ndim(cell) not in (2, 3):
            vectors.append(name)
        else:
            yield _image_branch(name, table, choice(name, Cnn, Pretrained))
    for name in parsed.columns(network.texts):
        chosen = choice(name, Pretrained)
        chosen = chosen if isinstance(chosen, Pretrained) else Pretrained(TEXT_ENCODER)
        yield Branch("custom" if custom else _mode(chosen), name, Backbone.fetch(chosen.name, text=True))
        if not custom:
            yield Branch("words", Words.learn(name, _texts(table, name)))
    if columns or vectors:
        design = Design.learn(columns, encoder.evaluator, encoder.schema, Partitions([table]), len(table))
        shape = np.shape(table.columns[vectors[0]][0]) if len(vectors) == 1 and not columns else None
        tabular = Tabular.learn(design, vectors, encoder.evaluator, table, reshape=not custom)
        yield Branch("custom" if custom else "mlp", tabular, shape=shape)


def _mode(chosen: Pretrained) -> str:
    return "tuned" if chosen.finetune else "frozen"


def _image_branch(name: str, table: Table, chosen: Any) -> Branch:
    if isinstance(chosen, nn.Module):
        return Branch("custom", Images.learn(name, table, None, 512))
    if isinstance(chosen, Pretrained):
        backbone = Backbone.fetch(chosen.name, text=False)
        images = Images.learn(name, table, chosen.size, chosen.size)
        return Branch(
            _mode(chosen), replace(images, channels=3, mean=backbone.mean, deviation=backbone.deviation), backbone
        )
    options = chosen or Cnn()
    return Branch("cnn", Images.learn(name, table, options.size, 64), options=options)
