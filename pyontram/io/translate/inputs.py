"""A term's inputs and their networks, to and from their entries."""

from dataclasses import replace
from typing import Any

from pyontram.data.inputs.branches import Branch, TermPlan
from pyontram.data.inputs.image import Images
from pyontram.data.inputs.options import Cnn
from pyontram.data.inputs.pretrained import Backbone
from pyontram.data.inputs.tabular import Scaling, Tabular
from pyontram.data.inputs.text import Words
from pyontram.fit.neural.shapes import WIDE_FROM, Shape, TermShape
from pyontram.io.schema import networks as saved
from pyontram.io.translate.encoding import read_design, write_design


def write_term(term: TermPlan, shape: TermShape, rows: int) -> saved.Term:
    """Return the entry of a term that was trained on so many rows."""
    inputs = [
        _write_input(branch, _write_network(branch, sizes, term.key, rows))
        for branch, sizes in zip(term.branches, shape.branches)
    ]
    fusion = saved.Probe(kind="probe", hidden=shape.fusion.hidden)
    return saved.Term(label=term.label, intercept=term.intercept, inputs=inputs, fused=shape.fused, fusion=fusion)


def read_term(entry: saved.Term) -> tuple[TermPlan, TermShape]:
    """Return the term of an entry, and its sizes."""
    branches, shapes, keys = zip(*(_read_network(_read_input(part), part.network) for part in entry.inputs))
    plan = TermPlan(entry.label, entry.intercept, list(branches), keys[0])
    return plan, TermShape(list(shapes), entry.fused, Shape(hidden=entry.fusion.hidden))


def _write_input(branch: Branch, network: Any) -> saved.Input:
    source, repeats = branch.source, saved.Repeats(repeated=branch.repeated, common=branch.common)
    if isinstance(source, Tabular):
        return saved.Columns(
            kind="columns",
            design=write_design(source.design),
            vectors=source.vectors,
            array_shape=branch.shape,
            scaling=saved.Scaling(**vars(source.scaling)),
            repeats=repeats,
            network=network,
        )
    if isinstance(source, Images):
        seen = None if branch.seen is None else saved.ImageRange(**branch.seen)
        form = saved.ImageFormat(**vars(source))
        return saved.Images(kind="images", format=form, seen=seen, repeats=repeats, network=network)
    if isinstance(source, Words):
        return saved.Words(kind="words", **vars(source), network=network)
    return saved.Text(kind="text", name=source, cut=branch.cut, repeats=repeats, network=network)


def _read_input(entry: saved.Input) -> Branch:
    if entry.kind == "words":
        return Branch("", Words(entry.name, entry.vocabulary, entry.rarity))
    repeats = dict(entry.repeats)
    if entry.kind == "columns":
        source = Tabular(read_design(entry.design), entry.vectors, Scaling(**dict(entry.scaling)))
        return Branch("", source, shape=entry.array_shape, **repeats)
    if entry.kind == "images":
        seen: Any = None if entry.seen is None else dict(entry.seen)
        return Branch("", Images(**dict(entry.format)), seen=seen, **repeats)
    return Branch("", entry.name, cut=entry.cut, **repeats)


def _write_network(branch: Branch, shape: Shape, key: str | None, rows: int) -> saved.Entry:
    own = None if key is None else saved.OwnModule(kind="own module", key=key)
    if branch.backbone is not None:
        backbone = saved.Backbone(**vars(branch.backbone))
        if branch.scaling is None:
            return saved.FineTuned(kind="fine-tuned", backbone=backbone)
        top = own or saved.Probe(kind="probe", hidden=shape.hidden)
        return saved.Frozen(kind="frozen", backbone=backbone, scaling=saved.Scaling(**vars(branch.scaling)), top=top)
    if own is not None:
        return own
    if branch.options is not None:
        return saved.Convolutions(
            kind="convolutions",
            channels=shape.channels,
            strides=shape.strides,
            hidden=shape.hidden,
            unmirror=shape.unmirror,
            shift=branch.options.shift,
            flip=branch.options.flip,
            wide=rows >= WIDE_FROM,
        )
    if branch.network == "words":
        return saved.WordWeights(kind="word weights", width=shape.hidden)
    return saved.Perceptron(
        kind="perceptron", hidden=shape.hidden, rough=shape.rough, bins=shape.bins, embedding=shape.embedding
    )


def _read_network(branch: Branch, entry: Any) -> tuple[Branch, Shape, str | None]:
    match entry:
        case saved.OwnModule():
            return replace(branch, network="custom"), Shape(), entry.key
        case saved.Frozen():
            backbone, scaling = Backbone(**dict(entry.backbone)), Scaling(**dict(entry.scaling))
            return _read_network(replace(branch, backbone=backbone, scaling=scaling), entry.top)
        case saved.Probe():
            return replace(branch, network="frozen"), Shape(hidden=entry.hidden), None
        case saved.FineTuned():
            return replace(branch, network="tuned", backbone=Backbone(**dict(entry.backbone))), Shape(), None
        case saved.Convolutions():
            shape = Shape(hidden=entry.hidden, channels=entry.channels, strides=entry.strides, unmirror=entry.unmirror)
            return replace(branch, network="cnn", options=Cnn(shift=entry.shift, flip=entry.flip)), shape, None
        case saved.WordWeights():
            return replace(branch, network="words"), Shape(hidden=entry.width), None
    return replace(branch, network="mlp"), Shape(entry.hidden, entry.rough, entry.bins, entry.embedding), None
