"""Bring the JSON of a saved model from an older format version to the current one.

The numbers here are those of the release that wrote the file, and never follow a change of the defaults.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Fields = dict[str, Any]
ReadArray = Callable[[int], np.ndarray]


def upgrade(fit: Any, version: int, read_array: ReadArray) -> Any:
    """Return the encoded fit in the current format."""
    if version == 1:
        for architecture in _records(fit, "Architecture"):
            _spell_out_networks(architecture, read_array)
        _gather_uncertainty(fit["fields"])
    return fit


def _gather_uncertainty(fitted: Fields) -> None:
    """Version 1 kept the covariance and its origin among the fields of the estimate."""
    estimate, ensemble = fitted["estimate"]["fields"], fitted["ensemble"]
    estimator = "sandwich" if estimate.pop("robust") else "information"
    if ensemble is not None and not ensemble["fields"]["inference"]:
        estimator = "none"
    fitter = "likelihood" if ensemble is None else "networks"
    origin = _record("Origin", estimator=estimator, fitter=fitter, clusters=estimate.pop("clusters"))
    matrices = {name: estimate.pop(name) for name in ("covariance", "joint")}
    estimate["uncertainty"] = _record("Uncertainty", origin=origin, **matrices)


def _spell_out_networks(architecture: Fields, read_array: ReadArray) -> None:
    """Version 1 named each network by its kind, and left its sizes to the code."""
    architecture["shapes"] = []
    for term in _records(architecture["terms"], "TermPlan"):
        shapes = []
        for branch in _records(term["branches"], "Branch"):
            if branch["network"] == "mlp":
                (scaling,) = _records(branch["source"], "Scaling")
                columns = len(read_array(scaling["mean"]["array"]))
                rough = term["intercept"] and len(term["branches"]) == 1 and columns > 1
                shapes.append(_record("Shape", hidden=24 if columns == 1 else 64, rough=96 if rough else 0))
            elif branch["network"] == "cnn":
                shapes.append(_image_network(branch, wide=architecture["rows"] >= 4_000))
            else:
                shapes.append(_record("Shape", hidden={"words": 12, "frozen": 64}.get(branch["network"], 0)))
        fusion = _record("Shape", hidden=64)
        architecture["shapes"].append(_record("TermShape", branches=shapes, fused=12, fusion=fusion))


def _image_network(branch: Fields, wide: bool) -> Fields:
    images, options = branch["source"]["fields"], branch["options"]["fields"]
    stages = max(math.ceil(math.log2(max(images["height"], images["width"]) / 4)), 1)
    widths = (16, 32, 64, 128) if wide else (12, 24, 32, 48, 64)
    layers = [
        (widths[min(stage, len(widths) - 1)], stride)
        for stage in range(stages)
        for stride in ((2, 1) if wide and stage in (1, 2) else (2,))
    ]
    return _record(
        "Shape",
        hidden=128 if wide else 64,
        channels={"tuple": [width for width, _ in layers]},
        strides={"tuple": [stride for _, stride in layers]},
        unmirror=8 if wide and not options["flip"] else 0,
    )


def _record(name: str, **fields: Any) -> Fields:
    return {"record": name, "fields": fields}


def _records(value: Any, name: str) -> Iterator[Fields]:
    """Yield the fields of every record of the given name, at any depth."""
    if isinstance(value, dict) and value.get("record") == name:
        yield value["fields"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _records(item, name)
