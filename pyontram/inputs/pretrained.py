"""A pretrained model as plain data, from which it is rebuilt with no download and no foreign code."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pyontram import limits
from pyontram.errors import PyontramError, listing, require

TEXT_TYPES = ("bert", "distilbert", "electra", "modernbert", "mpnet", "roberta", "xlm-roberta")
IMAGE_TYPES = ("convnext", "convnextv2", "dinov2", "regnet", "resnet", "vit")
MAX_TOKENS = 256


class Pooled(nn.Module):
    """One feature vector per image, or per row of token ids padded with −1."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Tensor) -> Tensor:
        if not batch.is_floating_point():
            batch = batch[:, : int((batch >= 0).sum(1).max())]
            mask = batch >= 0
            ids = torch.where(mask, batch, self.model.config.pad_token_id or 0)
            states = self.model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        options = {"interpolate_pos_encoding": True} if self.model.config.model_type == "vit" else {}
        states = self.model(pixel_values=batch, **options).last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], dim=1)


@dataclass(frozen=True)
class Backbone:
    """``config`` and ``tokenizer`` are JSON. ``mean`` and ``deviation`` standardise an image's channels."""

    name: str
    config: str
    weights: dict[str, np.ndarray]
    features: int
    tokenizer: str | None = None
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)

    @classmethod
    def fetch(cls, source: str | os.PathLike, text: bool) -> "Backbone":
        transformers, name = require("transformers", "pretrained"), os.fspath(source)
        kinds, extras = TEXT_TYPES if text else IMAGE_TYPES, {}
        try:
            kind = transformers.PreTrainedConfig.get_config_dict(name)[0].get("model_type")
            if kind not in kinds:
                raise ValueError(f"its type is {kind!r}, and for this input we support {listing(kinds)}")
            model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
            if text:
                extras["tokenizer"] = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer.to_str()
            else:
                path = transformers.utils.cached_file(name, "preprocessor_config.json")
                settings = json.loads(Path(path).read_text(encoding="utf-8"))
                extras = {"mean": tuple(settings["image_mean"]), "deviation": tuple(settings["image_std"])}
        except (OSError, ValueError, KeyError) as error:
            raise PyontramError(
                f"Cannot load the pretrained model {name!r}: {str(error).splitlines()[0]}. Check the name and the "
                "connection, give a folder that holds the model, or pass a torch.nn.Module of your own."
            ) from error
        with torch.no_grad():
            features = Pooled(model.eval())(
                torch.ones(1, 2, dtype=torch.long) if text else torch.zeros(1, 3, 64, 64).float()
            )
        weights = {key: value.numpy().copy() for key, value in model.state_dict().items()}
        label = Path(name).name if Path(name).is_dir() else name
        return cls(label, model.config.to_json_string(use_diff=False), weights, features.shape[1], **extras)

    def module(self) -> Pooled:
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
        with torch.device("meta"):
            size = sum(part.numel() for part in transformers.AutoModel.from_config(config).parameters())
        if 4 * size > limits.ARCHIVE_BYTES:
            raise PyontramError("The pretrained model's settings are implausibly large.")
        with torch.random.fork_rng(devices=[]):
            model = transformers.AutoModel.from_config(config)
        if self.weights:
            model.load_state_dict({key: torch.tensor(value) for key, value in self.weights.items()})
        return Pooled(model).float().eval()

    def tokenise(self, texts: list[str]) -> Tensor:
        tokenizer = require("tokenizers", "pretrained").Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        ids = [torch.tensor(tokenizer.encode(text).ids, dtype=torch.int32) for text in texts]
        return nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=-1)

    def embed(self, batches: Iterable[Tensor], device: torch.device) -> np.ndarray:
        module = self.module().to(device)
        with torch.no_grad():
            return torch.cat([module(batch.to(device)).float().cpu() for batch in batches]).numpy()
