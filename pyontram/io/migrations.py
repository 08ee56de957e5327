"""Bring a saved model from an older format version to the current one, as plain values.

Version 1 held the package's records field by field, and left the sizes of the networks to the code. Every number here
is that of the release that wrote it, and never follows a change of the defaults.
"""

import json
import math
import re
from collections import defaultdict
from typing import Any

import numpy as np

Fields = dict[str, Any]

_WIDE_FROM = 4_000
"""Rows from which version 1 gave the image network its full width."""
_ATTENTION = {
    r"attention\.q_proj": "attention.attention.query",
    r"attention\.k_proj": "attention.attention.key",
    r"attention\.v_proj": "attention.attention.value",
    r"attention\.o_proj": "attention.output.dense",
}
_CHECKPOINT_NAMES = {
    "vit": _ATTENTION
    | {r"^layers\.": "encoder.layer.", r"mlp\.fc1": "intermediate.dense", r"mlp\.fc2": "output.dense"},
    "dinov2": _ATTENTION | {r"mlp\.down_proj": "mlp.weights_out"},
}
"""Version 1 named a backbone's weights after the modules of whichever transformers wrote it."""


def upgrade(fit: Any, version: int) -> Any:
    """Return the fit as the current ``schema`` describes it. Its arrays must have been read."""
    if version == 1:
        fit = _model(_untagged(fit))
    return fit


def _untagged(value: Any) -> Any:
    """Return version 1's records and pairs as dicts, and its tuples as lists."""
    match value:
        case {"record": str(), "fields": dict(fields)}:
            return {name: _untagged(item) for name, item in fields.items()}
        case {"pairs": list(pairs)}:
            return {key: _untagged(item) for key, item in pairs}
        case {"tuple": list(items)} | list(items):
            return [_untagged(item) for item in items]
    return value


def _same(record: Fields, *names: str) -> Fields:
    """Return the fields that keep their names."""
    return {name: record[name] for name in names}


def _model(fit: Fields) -> Fields:
    family, estimate, sample = fit["family"], fit["estimate"], fit["sample"]
    return {
        "family": _same(family, "title", "sign", "scale_shift")
        | {"preset": family["name"], "link": family["link_name"]},
        "encoding": _encoding(fit["encoder"]),
        "h": _basis(fit["basis"]),
        "h_reason": "",
        "step_origins": None,
        "parameters": _same(estimate, "theta", "beta", "gamma", "separated") | {"aliases": fit["aliases"]},
        "uncertainty": _uncertainty(estimate, fit["ensemble"]),
        "maximum": _same(estimate, "loglik", "null_loglik", "df", "converged", "iterations"),
        "sample": {
            **_same(sample, "used", "incomplete", "weightless", "weighted", "weight", "cluster"),
            "missing": list(sample["missing"].items()),
            "observations": list(sample["kinds"].items()),
        },
        "notes": fit["notes"],
        "networks": None if fit["ensemble"] is None else _networks(fit["ensemble"]),
    }


def _uncertainty(estimate: Fields, ensemble: Fields | None) -> Fields:
    """Version 1 took all weights as frequencies, and every test from the normal distribution."""
    estimator = "sandwich" if estimate["robust"] else "information"
    return {
        **_same(estimate, "covariance", "joint", "clusters"),
        "estimator": estimator if ensemble is None or ensemble["inference"] else "none",
        "fitter": "likelihood" if ensemble is None else "networks",
        "weights": "frequency",
        "df": math.inf,
        "chain": None,
        "flat": None,
        "finite": None,
    }


def _encoding(encoder: Fields) -> Fields:
    parsed, outcome = encoder["evaluator"]["parsed"], encoder["outcome"]
    return {
        "formula": _same(parsed, "text", "form", "roles", "strata", "shift", "scale", "offsets", "networks")
        | {"columns": parsed["names"], "response": parsed["left"]},
        "columns": [
            _same(column, "levels", "declared", "ordered") | {"name": name, "type": column["kind"]}
            for name, column in encoder["schema"].items()
        ],
        "transforms": [{"call": call, "state": state} for call, state in encoder["evaluator"]["state"].items()],
        "outcome": outcome | ({"kind": "ordinal"} if "levels" in outcome else {"kind": "continuous", "time": False}),
        "strata": encoder["strata"],
        "groups": None,
        "shift": encoder["shift"],
        "scale": encoder["scale"],
        "weights": encoder["weights"],
    }


def _basis(basis: Fields) -> Fields:
    return basis | ({"kind": "smooth", "reach": None} if "order" in basis else {"kind": "thresholds"})


def _networks(ensemble: Fields) -> Fields:
    architecture, layout, history = ensemble["architecture"], ensemble["layout"], ensemble["history"]
    return {
        **_same(ensemble, "calibration", "inference", "explained"),
        **_same(architecture, "members", "intercept_outputs", "heads"),
        **_same(layout, "start", "softmax"),
        "terms": [_term(term, architecture["rows"] >= _WIDE_FROM) for term in architecture["terms"]],
        "weights": _member_weights(ensemble["weights"], architecture["terms"]),
        "h": _basis(ensemble["basis"]),
        "linear_columns": layout["columns"],
        "strata_columns": layout["strata"],
        "scale_columns": layout["scales"],
        "training": {
            **_same(ensemble, "seed", "held_out_score"),
            **_same(history, "epochs", "interrupted"),
            "device": "cuda",  # version 1 predicted on a GPU wherever there was one
            "loss": history["training"],
            "held_out_loss": history["held_out"],
            "kept": history["best"],
        },
        "left": None,
    }


def _term(term: Fields, wide: bool) -> Fields:
    inputs = [
        _input(term, branch) | {"network": _network(term, branch, wide), "repeats": {"repeated": 0, "common": 0}}
        for branch in term["branches"]
    ]
    return _same(term, "label", "intercept") | {"inputs": inputs, "fused": 12, "fusion_hidden": 64}


def _input(term: Fields, branch: Fields) -> Fields:
    source = branch["source"]
    if isinstance(source, str):
        return {"kind": "text", "name": source, "cut": 0}
    if "vocabulary" in source:
        vocabulary = {"checksums": source["vocabulary"], "rarity": source["rarity"]}
        return {"kind": "words", "name": source["name"], "vocabulary": vocabulary}
    if "design" in source:
        return source | {"kind": "columns", "array_shape": None if term["key"] is None else branch["shape"]}
    return {"kind": "images", "format": source | {"white_16": 65535.0, "channel_axis": None}, "seen": None}


def _network(term: Fields, branch: Fields, wide: bool) -> Fields:
    """Spell out the network that version 1 only named."""
    reads_pixels = isinstance(branch["source"], dict) and "channels" in branch["source"]
    own = None if term["key"] is None else {"kind": "own module", "key": term["key"], "reads_pixels": reads_pixels}
    if branch["network"] == "tuned":
        return {"kind": "fine-tuned", "backbone": _backbone(branch["backbone"])}
    if branch["backbone"] is not None:
        backbone, top = _backbone(branch["backbone"]), own or {"kind": "probe", "hidden": 64}
        return {"kind": "frozen", "backbone": backbone, "scaling": branch["scaling"], "top": top}
    if own is not None:
        return own
    if branch["network"] == "words":
        return {"kind": "word weights", "width": 12}
    if branch["network"] == "cnn":
        return _convolutions(branch["source"], branch["options"], wide)
    columns = len(branch["source"]["scaling"]["mean"])
    rough = term["intercept"] and len(term["branches"]) == 1 and columns > 1
    sizes = {"hidden": 24 if columns == 1 else 64, "rough": 96 if rough else 0}
    return {"kind": "perceptron", **sizes, "bins": 0, "embedding": 0}


def _backbone(backbone: Fields) -> Fields:
    unsaid = {"commit": None, "side": 224, "max_tokens": 256, "lower_case": False, "pooling": ["mean"]}
    return backbone | unsaid | {"weights": _as_in_checkpoint(backbone, backbone["weights"])}


def _member_weights(weights: Fields, terms: list[Fields]) -> Fields:
    """Rename the weights of each member's fine-tuned backbones."""
    renamed, by_backbone = {}, defaultdict[tuple[str, ...], Fields](dict)
    for name, values in weights.items():
        found = re.fullmatch(r"(terms\.(\d+)\.branches\.(\d+)\.members\.\d+\.backbone\.model\.)(.+)", name)
        if found is None:
            renamed[name] = values
        else:
            by_backbone[found.group(1, 2, 3)][found[4]] = values
    for (prefix, term, branch), own in by_backbone.items():
        backbone = terms[int(term)]["branches"][int(branch)]["backbone"]
        renamed |= {prefix + name: values for name, values in _as_in_checkpoint(backbone, own).items()}
    return renamed


def _as_in_checkpoint(backbone: Fields, weights: Fields) -> Fields:
    """Return a backbone's weights under the names of its checkpoint files."""
    model_type = json.loads(backbone["config"])["model_type"]
    for pattern, stable in _CHECKPOINT_NAMES.get(model_type, {}).items():
        weights = {re.sub(pattern, stable, name): values for name, values in weights.items()}
    for gate in [name for name in weights if model_type == "dinov2" and "gate_proj" in name]:
        halves = weights.pop(gate), weights.pop(gate.replace("gate_proj", "up_proj"))
        weights[gate.replace("gate_proj", "weights_in")] = np.concatenate(halves)
    return weights


def _convolutions(images: Fields, options: Fields, wide: bool) -> Fields:
    stages = max(math.ceil(math.log2(max(images["height"], images["width"]) / 4)), 1)
    widths = (16, 32, 64, 128) if wide else (12, 24, 32, 48, 64)
    layers = [
        (widths[min(stage, len(widths) - 1)], stride)
        for stage in range(stages)
        for stride in ((2, 1) if wide and stage in (1, 2) else (2,))
    ]
    return _same(options, "shift", "flip") | {
        "kind": "convolutions",
        "channels": [width for width, _ in layers],
        "strides": [stride for _, stride in layers],
        "hidden": 128 if wide else 64,
        "unmirror": 8 if wide and not options["flip"] else 0,
        "wide": wide,
    }
