"""How a pretrained model wants its input prepared and its output pooled, from the files that come with it."""

import json
from pathlib import Path
from typing import Any

from pyontram.errors import listing, require

POOLINGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
"""The poolings of sentence-transformers, and the switch of each in its files."""
_POSITIONS_AFTER_PADDING = ("mpnet", "roberta", "xlm-roberta")


def for_text(name: str, revision: str | None, config: Any) -> dict[str, Any]:
    """Return the fields of ``Backbone`` that concern text."""
    transformers = require("transformers", "pretrained")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    # Without its files, transformers makes up a tokenizer that knows no word.
    if set(tokenizer.get_vocab().values()) <= set(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer, so every word would be unknown; save the tokenizer in the same folder")
    if len(tokenizer) > config.vocab_size:
        raise ValueError(f"its tokenizer has {len(tokenizer):,} tokens and the model only {config.vocab_size:,}")
    unused = config.pad_token_id + 1 if config.model_type in _POSITIONS_AFTER_PADDING else 0
    sentences = _json(name, revision, "sentence_bert_config.json") or {}
    longest = sentences.get("max_seq_length") or tokenizer.model_max_length
    return {
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "max_tokens": int(min(longest, config.max_position_embeddings - unused)),
        "lower_case": bool(sentences.get("do_lower_case")),
        "pooling": _pooling(name, revision),
    }


def _pooling(name: str, revision: str | None) -> tuple[str, ...]:
    modules = _json(name, revision, "modules.json") or []
    folder = next((module["path"] for module in modules if module["type"].endswith(".Pooling")), "1_Pooling")
    settings = _json(name, revision, f"{folder}/config.json") or {}
    chosen = settings.get("pooling_mode") or [mode for mode, switch in POOLINGS.items() if settings.get(switch)]
    modes = (chosen,) if isinstance(chosen, str) else tuple(chosen or ["mean"])
    if unknown := [mode for mode in modes if mode not in POOLINGS]:
        raise ValueError(f"its pooling {listing(unknown)} is not supported")
    return modes


def for_images(name: str, revision: str | None, config: Any) -> dict[str, Any]:
    """Return the fields of ``Backbone`` that concern images. ``mean`` and ``deviation`` are shares of white."""
    transformers = require("transformers", "pretrained")
    processor = transformers.AutoImageProcessor.from_pretrained(name, revision=revision, trust_remote_code=False)
    white = 255 * (processor.rescale_factor if processor.do_rescale else 1)
    mean, deviation = (processor.image_mean, processor.image_std) if processor.do_normalize else (0.0, 1.0)
    sides = dict(processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size)

    def by_channel(values: Any) -> tuple[float, ...]:
        values = values if isinstance(values, list | tuple) else [values] * config.num_channels
        if len(values) != config.num_channels:
            raise ValueError(f"it reads {config.num_channels} channels, but its processor describes {len(values)}")
        return tuple(value / white for value in values)

    side = sides.get("shortest_edge") or max(filter(None, sides.values()))
    return {"mean": by_channel(mean), "deviation": by_channel(deviation), "side": int(side)}


def _json(name: str, revision: str | None, file: str) -> Any:
    """Return the content of one of the model's files, or ``None`` if it has no such file."""
    cached_file = require("transformers.utils", "pretrained").cached_file
    path = cached_file(name, file, revision=revision, _raise_exceptions_for_missing_entries=False)
    return path and json.loads(Path(path).read_text(encoding="utf-8"))
