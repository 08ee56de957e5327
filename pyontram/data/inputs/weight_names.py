"""A backbone's weights under the names of its checkpoint files, which stay while transformers moves its modules."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pyontram.data.inputs.generators import borrowed
from pyontram.errors import require

_ATTENTION = {
    r"attention\.q_proj": "attention.attention.query",
    r"attention\.k_proj": "attention.attention.key",
    r"attention\.v_proj": "attention.attention.value",
    r"attention\.o_proj": "attention.output.dense",
}
_FORMAT_1_NAMES = {
    "vit": _ATTENTION
    | {r"^layers\.": "encoder.layer.", r"mlp\.fc1": "intermediate.dense", r"mlp\.fc2": "output.dense"},
    "dinov2": _ATTENTION | {r"mlp\.down_proj": "mlp.weights_out"},
}
"""Files of format 1 hold the module names of the transformers that wrote them."""


def to_checkpoint(model: Any) -> dict[str, Tensor]:
    """Return the weights as ``save_pretrained`` would write them, for a model that was built from its config."""
    loading = require("transformers.core_model_loading", "pretrained")
    return loading.revert_weight_conversion(model, model.state_dict())


def to_modules(model: Any, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return saved weights under the names that the installed transformers gives to the modules of ``model``."""
    if weights.keys() == model.state_dict().keys():
        return weights
    weights = _from_format_1(model.config.model_type, weights)
    with borrowed(), without_progress_bars():
        loaded, report = type(model).from_pretrained(
            None, config=model.config, state_dict=weights, dtype=torch.float32, output_loading_info=True
        )
    if report["missing_keys"]:
        raise ValueError(f"the pretrained model lacks the weight {min(report['missing_keys'])}")
    return loaded.state_dict()


def _from_format_1(kind: str, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    for pattern, stable in _FORMAT_1_NAMES.get(kind, {}).items():
        weights = {re.sub(pattern, stable, name): value for name, value in weights.items()}
    for gate in [name for name in weights if kind == "dinov2" and "gate_proj" in name]:
        halves = weights.pop(gate), weights.pop(gate.replace("gate_proj", "up_proj"))
        weights[gate.replace("gate_proj", "weights_in")] = torch.cat(halves)
    return weights


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """Keep transformers from drawing its bars, and put its switches back afterwards."""
    logging, hub = (require(name, "pretrained") for name in ("transformers.utils.logging", "huggingface_hub.utils"))
    shown, hidden_by_hub = logging.is_progress_bar_enabled(), hub.are_progress_bars_disabled()
    if shown:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()
        if shown and hidden_by_hub:
            hub.disable_progress_bars()
