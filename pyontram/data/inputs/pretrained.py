"""A pretrained model as plain data, from which it is rebuilt with no download and no foreign code."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pyontram import limits
from pyontram.data.inputs import backbone_settings, weight_names
from pyontram.data.inputs.generators import borrowed
from pyontram.data.inputs.text import Tokens
from pyontram.errors import PyontramError, listing, require

TEXT_TYPES = ("bert", "distilbert", "electra", "modernbert", "mpnet", "roberta", "xlm-roberta")
IMAGE_TYPES = ("convnext", "convnextv2", "dinov2", "regnet", "resnet", "vit")


class Pooled(nn.Module):
    """One feature vector per image, or per row of token ids padded with −1."""

    def __init__(self, model: Any, pooling: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.pooling = model, pooling
        self.register_load_state_dict_pre_hook(_rename_on_loading)

    def forward(self, batch: Tensor) -> Tensor:
        if not batch.is_floating_point():
            batch = batch[:, : int((batch >= 0).sum(1).max())]
            mask = batch >= 0
            ids = torch.where(mask, batch, self.model.config.pad_token_id or 0)
            states = self.model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            return torch.cat([_pool(mode, states, mask[..., None]) for mode in self.pooling], dim=1)
        options = {"interpolate_pos_encoding": True} if self.model.config.model_type == "vit" else {}
        states = self.model(pixel_values=batch, **options).last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], dim=1)


def _pool(mode: str, states: Tensor, mask: Tensor) -> Tensor:
    """Reduce ``(rows, tokens, features)`` over the tokens that ``mask`` marks, as sentence-transformers does."""
    if mode == "cls":
        return states[:, 0]
    if mode == "lasttoken":
        return states[torch.arange(len(states)), mask.sum((1, 2)) - 1]
    if mode == "max":
        return states.masked_fill(~mask, -torch.inf).amax(1)
    weights = mask.cumsum(1) * mask if mode == "weightedmean" else mask
    return (states * weights).sum(1) / (weights.sum(1).sqrt() if mode == "mean_sqrt_len_tokens" else weights.sum(1))


def _rename_on_loading(module: Pooled, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    prefix += "model."
    own = {name.removeprefix(prefix): state.pop(name) for name in list(state) if name.startswith(prefix)}
    state.update({prefix + name: value for name, value in weight_names.to_modules(module.model, own).items()})


def stable_state(module: nn.Module) -> dict[str, np.ndarray]:
    """Return a module's weights for saving, with any backbone's under the names of its checkpoint."""
    state = module.state_dict()
    for path, part in module.named_modules():
        if isinstance(part, Pooled):
            prefix = f"{path}.model.".lstrip(".")
            state = {name: value for name, value in state.items() if not name.startswith(prefix)}
            state |= {prefix + name: value for name, value in weight_names.to_checkpoint(part.model).items()}
    return {name: value.cpu().numpy() for name, value in state.items()}


@dataclass(frozen=True)
class Backbone:
    """``config`` and ``tokenizer`` are JSON. ``mean`` and ``deviation`` standardise an image's channels, and
    ``side`` is the size of image that the model was trained on. ``commit`` is its revision on the hub.
    """

    name: str
    config: str
    weights: dict[str, np.ndarray]
    features: int
    tokenizer: str | None = None
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
    side: int = 224
    max_tokens: int = 256
    lower_case: bool = False
    pooling: tuple[str, ...] = ("mean",)
    commit: str | None = None

    @classmethod
    def fetch(cls, source: str | os.PathLike, text: bool, revision: str | None = None) -> "Backbone":
        """Read a text or an image model from a folder or the hub."""
        name = os.fspath(source)
        is_folder = Path(name).is_dir()
        if is_folder and revision is not None:
            raise PyontramError(f"revision= picks a version on the hub, but {name!r} is a folder. Leave it out.")
        try:
            model, commit = _download(name, revision, TEXT_TYPES if text else IMAGE_TYPES)
            settings = backbone_settings.for_text if text else backbone_settings.for_images
            fields = settings(name, revision, model.config)
        except (OSError, ValueError, KeyError) as error:
            raise PyontramError(
                f"Cannot load the pretrained model {name!r}: {str(error).splitlines()[0]}. Check the name and the "
                "connection, give a folder that holds the model, or pass a torch.nn.Module of your own."
            ) from error
        model.config.name_or_path = ""  # a folder's path is the user's own affair
        label, config = Path(name).name if is_folder else name, model.config.to_json_string(use_diff=False)
        backbone = cls(label, config, {}, 0, commit=None if is_folder else commit, **fields)
        module = backbone.module()
        module.model.load_state_dict(model.state_dict())
        example = torch.ones(1, 2, dtype=torch.long) if text else torch.zeros(1, len(backbone.mean), 64, 64).float()
        with torch.no_grad():
            features = module(example).shape[1]
        weights = {key: value.numpy() for key, value in weight_names.to_checkpoint(module.model).items()}
        return replace(backbone, weights=weights, features=features)

    @property
    def title(self) -> str:
        """The name, with the start of the commit if the model came from the hub."""
        return f"{self.name} at {self.commit[:7]}" if self.commit else self.name

    @property
    def patch(self) -> int:
        """The side of the squares into which the model cuts an image, and so of the smallest that it reads."""
        return int(np.max(json.loads(self.config).get("patch_size", 1)))

    def module(self) -> Pooled:
        """Build the model from its settings, and give it the weights if they are held."""
        transformers, settings = require("transformers", "pretrained"), json.loads(self.config)
        kind = settings.pop("model_type")
        if kind not in (*TEXT_TYPES, *IMAGE_TYPES):
            raise PyontramError(f"Pretrained models of type {kind!r} are not supported.")
        config_class = type(transformers.AutoConfig.for_model(kind))
        # Only the architecture's own settings pass: others can name code or kernels to download.
        known = {key for key in config_class().to_dict() if key[0] != "_" and "implementation" not in key}
        config = config_class(**{key: value for key, value in settings.items() if key in known})
        if max(getattr(config, "num_hidden_layers", 0), sum(getattr(config, "depths", []))) > 500:
            raise PyontramError("The pretrained model's settings are implausibly large.")
        model_class = transformers.MODEL_MAPPING[config_class]  # its import fails on the meta device in torch 2.6
        with borrowed(), torch.device("meta"):
            size = sum(part.numel() for part in model_class(config).parameters())
        if 4 * size > limits.ARCHIVE_BYTES:
            raise PyontramError("The pretrained model's settings are implausibly large.")
        with borrowed():
            module = Pooled(transformers.AutoModel.from_config(config), self.pooling).float().eval()
        if self.weights:
            module.load_state_dict({f"model.{key}": torch.tensor(value) for key, value in self.weights.items()})
        return module

    def tokenise(self, texts: list[str]) -> Tokens:
        """Return the texts as the model reads them."""
        tokenizer = require("tokenizers", "pretrained").Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_tokens)
        ids, cut = [], 0
        for text in texts:
            encoding = tokenizer.encode(text.lower() if self.lower_case else text)
            ids.append(torch.tensor(encoding.ids, dtype=torch.int32))
            cut += bool(encoding.overflowing)
        return Tokens(nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=-1), cut)

    def embed(self, batches: Iterable[Tensor], device: torch.device) -> np.ndarray:
        """Return the ``(rows, features)`` of all batches."""
        module = self.module().to(device)
        with torch.no_grad():
            return torch.cat([module(batch.to(device)).float().cpu() for batch in batches]).numpy()


def _download(name: str, revision: str | None, kinds: tuple[str, ...]) -> tuple[Any, str]:
    """Return the model, and the name of the folder that it lies in, which in the hub's cache is its commit."""
    transformers = require("transformers", "pretrained")
    path = transformers.utils.cached_file(name, "config.json", revision=revision)
    kind = path and json.loads(Path(path).read_text(encoding="utf-8")).get("model_type")
    if kind not in kinds:
        raise ValueError(f"its type is {kind!r}, and for this input we support {listing(kinds)}")
    with borrowed(), nullcontext() if sys.stderr.isatty() else weight_names.without_progress_bars():
        torch.default_generator.manual_seed(0)  # for a missing pooler, which is never used
        model, report = transformers.AutoModel.from_pretrained(
            name, revision=revision, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
    unused = ("pooler.", "mask_token", "num_batches_tracked")
    if missing := sorted(key for key in report["missing_keys"] if not any(part in key for part in unused)):
        raise ValueError(f"its files lack the weights {listing(missing, 3)}, which would be random")
    return model, Path(path).parent.name
