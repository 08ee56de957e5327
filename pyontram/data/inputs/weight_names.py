"""A backbone's weights under the names of its checkpoint files, which stay while transformers moves its modules."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pyontram.data.inputs.generators import borrowed
from pyontram.errors import require


def to_checkpoint(model: Any) -> dict[str, Tensor]:
    """Return the weights as ``save_pretrained`` would write them, for a model that was built from its config."""
    loading = require("transformers.core_model_loading", "pretrained")
    return loading.revert_weight_conversion(model, model.state_dict())


def to_modules(model: Any, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return saved weights under the names that the installed transformers gives to the modules of ``model``."""
    if weights.keys() == model.state_dict().keys():
        return weights
    with borrowed(), without_progress_bars():
        loaded, report = type(model).from_pretrained(
            None, config=model.config, state_dict=weights, dtype=torch.float32, output_loading_info=True
        )
    if report["missing_keys"]:
        raise ValueError(f"the pretrained model lacks the weight {min(report['missing_keys'])}")
    return loaded.state_dict()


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
