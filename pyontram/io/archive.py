"""A fit to and from one file: a zip of ``model.json`` and NumPy arrays, with no pickle.

The JSON is the ``Fitted`` record, field by field. Renaming a record or a field therefore changes the format:
raise ``VERSION``, migrate older documents in ``migrations`` and add a fixture.
"""

import ast
import dataclasses
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import pyontram
from pyontram import limits
from pyontram.atomic import replacing
from pyontram.core.bases.inner import InnerMap
from pyontram.core.bases.smooth import Reach, Smooth
from pyontram.core.bases.steps import StepOptions, Steps
from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.family import Family
from pyontram.core.links import LINKS
from pyontram.data.schema import Column
from pyontram.errors import PyontramError, listing
from pyontram.fit.estimate import Estimate
from pyontram.fit.record import Fitted
from pyontram.fit.uncertainty import Origin, Uncertainty
from pyontram.formula import functions, syntax
from pyontram.formula.design import Block, Coding, Design
from pyontram.formula.encoder import Encoder
from pyontram.formula.evaluate import Evaluator
from pyontram.formula.groups import Groups
from pyontram.formula.outcome import Continuous, Ordinal
from pyontram.formula.parse import Network, Parsed
from pyontram.formula.training import Sample
from pyontram.inputs.branches import Branch, TermPlan
from pyontram.inputs.image import Images
from pyontram.inputs.options import Cnn
from pyontram.inputs.pretrained import Backbone
from pyontram.inputs.tabular import Scaling, Tabular
from pyontram.inputs.text import Words
from pyontram.io import migrations
from pyontram.neural.ensemble import Calibration, Ensemble
from pyontram.neural.members import Layout
from pyontram.neural.shapes import Shape, TermShape
from pyontram.neural.terms import Architecture
from pyontram.neural.training import History
from pyontram.optimize.chain import Chain

VERSION = 2
_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(Uncertainty, Origin),
        *(Fitted, Family, Estimate, Sample, Thresholds, Smooth, InnerMap, Reach, Steps, StepOptions, Chain, Groups),
        *(Encoder, Evaluator, Parsed, Network, Column, Ordinal, Continuous, Design, Block, Coding),
        *(Ensemble, Architecture, Layout, Calibration, History, TermPlan, Branch, TermShape, Shape),
        *(Tabular, Scaling, Images, Cnn, Words, Backbone),
    )
}
_NEVER_SAVED = ("context", "nets")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    AssertionError,
    SyntaxError,
)


def save(fitted: Fitted, path: str | os.PathLike) -> None:
    context = fitted.encoder.evaluator.context
    trees = (syntax.tree(expression) for expression in _expressions(fitted))
    names = {
        ast.unparse(node) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute)
    }
    if own := sorted(names & set(context)):
        raise PyontramError(
            f"The formula uses {listing(own)} from context=, and a saved model holds no code. Compute those terms "
            "as columns of the data and refit."
        )
    arrays: list[np.ndarray] = []
    document = {
        "format": "pyontram",
        "version": VERSION,
        "written_by": pyontram.__version__,
        "fit": _encode(fitted, arrays),
    }
    text = json.dumps(document, allow_nan=False)
    if len(text) > limits.ARCHIVE_JSON_BYTES or sum(array.nbytes for array in arrays) > limits.ARCHIVE_BYTES:
        raise PyontramError("The model is larger than load() accepts. Use fewer members or a smaller backbone.")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model.json", text, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def load(path: str | os.PathLike, nets: Mapping[str, Any] | None) -> Fitted:
    name = os.fspath(path)
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            if sum(sizes.values()) > limits.ARCHIVE_BYTES or sizes["model.json"] > limits.ARCHIVE_JSON_BYTES:
                raise PyontramError(f"{name!r} unpacks to more than a saved model may hold, so it is not read.")
            fitted = _decode(_migrate(archive, name), archive, set())
        _check(fitted)
        if fitted.ensemble is not None:
            fitted = dataclasses.replace(fitted, ensemble=dataclasses.replace(fitted.ensemble, nets=dict(nets or {})))
            fitted.ensemble.check()
        return fitted
    except PyontramError:
        raise
    except OSError as error:
        raise PyontramError(f"Cannot read {name!r}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise PyontramError(
            f"{name!r} is not a pyontram model, or is truncated or damaged ({error}). Copy or save it again."
        ) from error


def _migrate(archive: zipfile.ZipFile, name: str) -> Any:
    """Return the document's fit in the current format."""
    document = json.loads(archive.read("model.json"))
    if document["format"] != "pyontram" or not document["version"] >= 1:
        raise ValueError("unknown format")
    if document["version"] > VERSION:
        raise PyontramError(
            f"{name!r} has format version {document['version']}; this release reads up to {VERSION}. Upgrade pyontram."
        )
    return migrations.upgrade(document["fit"], document["version"], lambda at: _read_array(archive, f"{at}.npy"))


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.name not in _NEVER_SAVED]
        return {
            "record": type(value).__name__,
            "fields": {name: _encode(getattr(value, name), arrays) for name in names},
        }
    if isinstance(value, dict):  # as pairs, since JSON would turn integer keys into text
        return {"pairs": [[key, _encode(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value


def _decode(value: Any, archive: zipfile.ZipFile, seen: set[int]) -> Any:
    match value:
        case {"array": int(number)} if number not in seen:
            seen.add(number)
            return _read_array(archive, f"{number}.npy")
        case {"float": str(text)}:
            return float(text)
        case {"record": str(name), "fields": dict(fields)} if not fields.keys() & _NEVER_SAVED:
            return _RECORDS[name](**{key: _decode(item, archive, seen) for key, item in fields.items()})
        case {"pairs": list(pairs)}:
            return {key: _decode(item, archive, seen) for key, item in pairs}
        case {"tuple": list(items)}:
            return tuple(_decode(items, archive, seen))
        case list():
            return [_decode(item, archive, seen) for item in value]
        case dict():
            raise ValueError("unknown entry")
    return value


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # The header alone must not decide how much memory is taken.
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError("an array has the wrong size")
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _expressions(fitted: Fitted) -> Iterator[str]:
    parsed = fitted.encoder.parsed
    yield from (*parsed.roles.values(), *parsed.linear, *parsed.inputs)


def _check(fitted: Fitted) -> None:
    """Refuse a record whose parts do not fit together, or whose formula is off the allow-list."""
    encoder, estimate, basis = fitted.encoder, fitted.estimate, fitted.basis
    designs = [encoder.strata, encoder.shift, encoder.scale]
    if fitted.ensemble is not None:
        sources = (branch.source for term in fitted.ensemble.architecture.terms for branch in term.branches)
        designs += [source.design for source in sources if isinstance(source, Tabular)]
    codings = [coding.expression for design in designs for block in design.blocks for coding in block.codings]
    for expression in {*_expressions(fitted), *codings, *(encoder.groups.expressions if encoder.groups else ())}:
        if reason := functions.objection(syntax.tree(expression), ()):
            raise ValueError(f"its formula is not allowed: {reason}")
        if not encoder.evaluator.has_learnt(expression):
            raise ValueError("a transform's state is missing")
    count = len(encoder.names)
    shapes = [
        part.shape for part in (estimate.theta, estimate.beta, estimate.coefficients, estimate.uncertainty.covariance)
    ]
    expected = [(1 + len(encoder.strata.kept), basis.size), (len(encoder.shift.kept),), (count,), (count, count)]
    if shapes != expected or fitted.family.link_name not in LINKS or abs(fitted.family.sign) != 1:
        raise ValueError("its parts do not match")
    if isinstance(basis, Steps):
        strata = len(encoder.groups) if encoder.groups else 1
        if {len(basis.values), len(basis.edges), basis.starts[-1]} != {basis.size + strata}:
            raise ValueError("its steps do not match")
