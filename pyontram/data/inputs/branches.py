"""Decide, for each network term, which inputs it has and what reads each of them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from pyontram.data.inputs import axes, fingerprints, image_range, repeats
from pyontram.data.inputs.image import Images, Pixels
from pyontram.data.inputs.image_range import ImageRange
from pyontram.data.inputs.options import Cnn, Pretrained
from pyontram.data.inputs.picture_files import is_array
from pyontram.data.inputs.pretrained import Backbone
from pyontram.data.inputs.tabular import Features, Scaling, Tabular
from pyontram.data.inputs.text import Words
from pyontram.data.partitions import Partitions
from pyontram.data.table import Table
from pyontram.errors import PyontramError, listing, name_rows, nearest
from pyontram.formula.design import Design
from pyontram.formula.encoder import Encoder
from pyontram.formula.evaluate import Evaluator
from pyontram.formula.parts import Network

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CNN_SIDE, OWN_MODULE_SIDE = 64, 512
"""The longest side to which images are left unshrunk by default."""


class Tokens:
    """Token ids padded with −1, and how many of the texts were ``cut`` short."""

    def __init__(self, ids: Tensor, cut: int) -> None:
        self.ids, self.cut = ids, cut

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
    seen: ImageRange | None = None
    repeated: int = 0
    common: int = 0
    cut: int = 0
    """Training rows that repeat an earlier one, whose value is too common for one fold, and whose text is too long."""

    def encode(self, evaluator: Evaluator, table: Table, device: torch.device, progress: bool = False) -> Any:
        """Return an object whose ``batch(rows, device)`` gives the network's input."""
        store = self._read(evaluator, table)
        if self.seen is not None and isinstance(self.source, Images):
            image_range.check(self.source.name, store.facts, self.seen)
        if self.scaling is None:
            return store
        return Features(self.scaling(self._embed(store, device, progress)))

    def learn(self, evaluator: Evaluator, table: Table, device: torch.device, progress: bool) -> tuple["Branch", Any]:
        """Encode the training rows; return the branch with what they showed, and their encoding."""
        branch, source, store = self, self.source, self._read(evaluator, table)
        prints: Any = ()
        if isinstance(source, Images):
            branch, prints = replace(self, seen=image_range.learn(source.name, store.facts)), store.facts["fingerprint"]
        elif isinstance(source, str):
            branch, prints = replace(self, cut=store.cut), map(fingerprints.of_text, table.columns[source])
        elif isinstance(source, Tabular):
            names = [name for name in source.vectors if repeats.identifies(table.columns[name][0])]
            prints = zip(*(fingerprints.of_cells(table.columns[name]) for name in names))
        repeated, common = repeats.count(prints)
        branch = replace(branch, repeated=repeated, common=common)
        if self.backbone is None or self.network == "tuned":
            return branch, store
        features = self._embed(store, device, progress)
        scaling = Scaling.learn(features.astype(float), reshape=False)
        return replace(branch, scaling=scaling), Features(scaling(features))

    def _read(self, evaluator: Evaluator, table: Table) -> Any:
        source = self.source
        if isinstance(source, Tabular):
            return source.encode(evaluator, table)
        if isinstance(source, Words):
            return source.encode(_texts(table, source.name))
        if isinstance(source, Images):
            return source.encode(table)
        assert self.backbone is not None
        return Tokens(*self.backbone.tokenise(_texts(table, source)))

    def _embed(self, store: Pixels | Tokens, device: torch.device, progress: bool) -> np.ndarray:
        assert self.backbone is not None
        if isinstance(store, Pixels):
            order = torch.arange(len(store.values))
        else:
            order = (store.ids >= 0).sum(1).argsort(stable=True)  # texts of like length need little padding
        # With disable=None the bar shows only on a terminal or in a notebook.
        blocks = tqdm(order.split(32), desc=self.backbone.name, disable=None if progress else True, leave=False)
        return self.backbone.embed((store.batch(rows, device) for rows in blocks), device)[order.argsort().numpy()]

    def describe(self) -> str:
        source, backbone = self.source, self.backbone
        if isinstance(source, Images):
            what = f"{source.height} x {source.width} x {source.channels} images"
        elif isinstance(source, Tabular):
            what = f"{source.width} column{'s' * (source.width > 1)}"
        else:
            what = f"{len(source.vocabulary) - 1:,} words and pairs" if isinstance(source, Words) else "text"
        name = "" if backbone is None else backbone.name + (f" at {backbone.commit[:7]}" if backbone.commit else "")
        kinds = {
            "mlp": "MLP",
            "cnn": "CNN",
            "words": "linear layer",
            "frozen": f"frozen {name}",
            "tuned": f"fine-tuned {name}",
        }
        remarks = "; ".join(self._remarks())
        return f"{kinds.get(self.network, 'your own network')} on {what}" + f" ({remarks})" * bool(remarks)

    def _remarks(self) -> Iterator[str]:
        """Say what the network did not see of its input, and what it saw more than once."""
        if self.seen is not None and isinstance(self.source, Images):
            height, width = self.seen["height"], self.seen["width"]
            if height[2] > self.source.height or width[2] > self.source.width:
                sizes = (
                    "up to " * (height[0] < height[2] or width[0] < width[2]) + f"{height[2]:,.0f} x {width[2]:,.0f}"
                )
                option = "pt.Cnn" if self.network == "cnn" else "pt.Pretrained"
                own = f"your own network gets at most {OWN_MODULE_SIDE} a side"
                yield f"shrunk from {sizes}; {own if self.network == 'custom' else f'{option}(size=) keeps more'}"
        if self.cut and self.backbone is not None:
            yield f"{self.cut:,} cut to the {self.backbone.max_tokens:,} tokens that it reads"
        if self.repeated:
            but = f", but for {self.common:,} rows with a value too common for that" * bool(self.common)
            yield f"repeats of an earlier row: {self.repeated:,}, held out together with it{but}"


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
        learnt = [branch.learn(encoder.evaluator, table, device, progress) for branch in branches]
        terms.append(TermPlan(network.label, network.intercept, [branch for branch, _ in learnt], key))
        stores.append([store for _, store in learnt])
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
        elif _is_whole_array(table.columns[name][0], custom):
            vectors.append(name)
        else:
            yield _image_branch(name, table, choice(name, Cnn, Pretrained))
    for name in parsed.columns(network.texts):
        chosen = choice(name, Pretrained)
        chosen = chosen if isinstance(chosen, Pretrained) else Pretrained(TEXT_ENCODER)
        backbone = Backbone.fetch(chosen.name, text=True, revision=chosen.revision)
        yield Branch("custom" if custom else _mode(chosen), name, backbone)
        if not custom:
            yield Branch("words", Words.learn(name, _texts(table, name)))
    if columns or vectors:
        design = Design.learn(columns, encoder.evaluator, encoder.schema, Partitions([table]), len(table))
        shape = np.shape(table.columns[vectors[0]][0]) if len(vectors) == 1 and not columns else None
        tabular = Tabular.learn(design, vectors, encoder.evaluator, table, reshape=not custom)
        yield Branch("custom" if custom else "mlp", tabular, shape=shape)


def _mode(chosen: Pretrained) -> str:
    return "tuned" if chosen.finetune else "frozen"


def _is_whole_array(cell: Any, custom: bool) -> bool:
    """Whether a cell is no picture: a vector, or a signal or a volume for the user's own module."""
    if not is_array(cell):
        return False
    return np.ndim(cell) < 2 or (custom and axes.other_meaning(np.asarray(cell)) is not None)


def _refuse_signals_and_volumes(name: str, table: Table) -> None:
    arrays = ((row, np.asarray(cell)) for row, cell in enumerate(table.columns[name]) if is_array(cell))
    doubts = {
        row: f"shape {array.shape}, which may be {meaning}"
        for row, array in arrays
        if array.ndim > 1 and (meaning := axes.other_meaning(array))
    }
    if doubts:
        raise PyontramError(
            f"The array in {name!r} is not clearly a picture in {name_rows(table.index[list(doubts)])}: the first has "
            f"{next(iter(doubts.values()))}. The default networks read no signals or volumes, but a torch.nn.Module "
            f"of your own in nets= gets them whole. For a picture, say so by nets={{{name!r}: "
            "pt.Cnn(channel_axis=-1)}, or pass PIL images."
        )


def _image_branch(name: str, table: Table, chosen: Any) -> Branch:
    if not isinstance(chosen, Cnn) or chosen.channel_axis is None:
        _refuse_signals_and_volumes(name, table)
    if isinstance(chosen, nn.Module):
        return Branch("custom", Images.learn(name, table, None, OWN_MODULE_SIDE).standardised(table))
    if isinstance(chosen, Pretrained):
        backbone = Backbone.fetch(chosen.name, text=False, revision=chosen.revision)
        return Branch(_mode(chosen), _images_for(backbone, name, table, chosen.size or backbone.side), backbone)
    options = chosen or Cnn()
    images = Images.learn(name, table, options.size, CNN_SIDE, options.channel_axis)
    return Branch("cnn", images.standardised(table), options=options)


def _images_for(backbone: Backbone, name: str, table: Table, side: int) -> Images:
    """Keep the whole picture, since a processor's crop may cut off a lesion. A narrow one is stretched square."""
    images = Images.learn(name, table, side, side)
    if min(images.height, images.width) < max(backbone.patch, side / axes.LONGEST_PICTURE):
        images = replace(images, height=side, width=side)
    return replace(images, channels=len(backbone.mean), mean=backbone.mean, deviation=backbone.deviation)
