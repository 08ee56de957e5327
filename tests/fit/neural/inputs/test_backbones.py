"""A pretrained model's own settings are followed, and a saved one opens under any version of transformers."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

import pyontram as pt
from pyontram.data.inputs.pretrained import Backbone, stable_state

FIXTURES = Path(__file__).parents[3] / "fixtures"
QUICK = {"seed": 0, "progress": False, "epochs": 1, "ensemble": 1}
SIZES = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32, "patch_size": 8}
CPU = torch.device("cpu")


def vision(folder, kind="vit", channels=3, **processor):
    """Write a tiny untrained model."""
    own = {"intermediate_size": 4} if kind == "vit" else {"use_swiglu_ffn": True}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.5, num_channels=channels, **SIZES, **own)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": 32, "image_mean": [0.4] * channels}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings | {"image_std": [0.3] * channels} | processor))
    return folder


def noise(*shape):
    cells = np.random.default_rng(0).integers(0, 256, (24, *shape), dtype=np.uint8)
    return pd.DataFrame({"img": list(cells), "y": np.arange(24) % 3})


def pixels_for(folder, data):
    fit = pt.Polr("y ~ cs(img)", data, nets={"img": folder}).fit(**QUICK)
    images = fit.fitted.ensemble.architecture.terms[0].inputs[0].format
    return images.encode(fit.fitted.encoder.table(data)).batch(torch.arange(len(data)), CPU).numpy()


@pytest.fixture
def encoder(backbones, tmp_path):
    return Path(shutil.copytree(backbones[0], tmp_path / "encoder"))


@pytest.mark.parametrize(
    "settings",
    [{}, {"do_normalize": False}, {"do_rescale": False}, {"rescale_factor": 1 / 127.5}, {"image_mean": 0.1}],
)
def test_pixels_equal_those_of_the_models_processor(settings, tmp_path):
    folder, data = vision(tmp_path, **settings), noise(32, 32, 3)
    expected = transformers.AutoImageProcessor.from_pretrained(folder)(list(data["img"]), return_tensors="np")
    assert_allclose(pixels_for(folder, data), expected["pixel_values"], rtol=1e-3, atol=1e-3)


def test_narrow_grey_and_12_bit_pictures(tmp_path):
    assert pixels_for(vision(tmp_path / "rgb"), noise(20, 400)).shape == (24, 3, 32, 32)
    data = noise(32, 32)
    deep = data.assign(img=[np.rint(cell * (4095 / 255)).astype(np.uint16) for cell in data["img"]])
    grey = vision(tmp_path / "grey", channels=1)
    assert_allclose(pixels_for(grey, deep), (np.stack(data["img"])[:, None] / 255 - 0.4) / 0.3, atol=2e-3)


def test_a_folder_without_its_tokenizer_or_some_weights(encoder):
    weights = load_file(encoder / "model.safetensors")
    for file in encoder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(pt.PyontramError, match="no tokenizer"):
        Backbone.fetch(encoder, text=True)
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, encoder / "model.safetensors")
    with pytest.raises(pt.PyontramError, match="lack the weights"):
        Backbone.fetch(encoder, text=True)


def test_the_longest_text(encoder):
    def longest():
        return Backbone.fetch(encoder, text=True).tokenise(["wine " * 600]).ids.shape[1]

    assert longest() == 512
    (encoder / "sentence_bert_config.json").write_text('{"max_seq_length": 10}')
    assert longest() == 10
    data = pd.DataFrame({"note": ["fine " * row for row in range(24)], "y": np.arange(24) % 3})
    fit = pt.Polr("y ~ cs(text(note))", data, nets={"note": encoder}).fit(**QUICK)
    assert "15 cut to the 10 tokens" in " ".join(str(fit.summary()).split())


def test_roberta_has_two_positions_fewer_than_it_says(encoder):
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    with torch.random.fork_rng():
        config = transformers.RobertaConfig(vocab_size=9, max_position_embeddings=20, **sizes)
        transformers.RobertaModel(config).save_pretrained(encoder)
    backbone = Backbone.fetch(encoder, text=True)
    ids = backbone.tokenise(["wine " * 50]).ids
    assert ids.shape == (1, 18) and np.isfinite(backbone.embed([ids.long()], CPU)).all()


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({}, lambda s: s.mean(0)),
        ({"pooling_mode_cls_token": True}, lambda s: s[0]),
        ({"pooling_mode": "lasttoken"}, lambda s: s[-1]),
        ({"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": True}, lambda s: np.r_[s.max(0), s.mean(0)]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda s: s.sum(0) / len(s) ** 0.5),
        ({"pooling_mode_weightedmean_tokens": True}, lambda s: np.average(s, 0, np.arange(len(s)) + 1)),
    ],
)
def test_pooling(settings, pool, encoder):
    (encoder / "1_Pooling").mkdir()
    (encoder / "1_Pooling" / "config.json").write_text(json.dumps(settings))
    texts, backbone = ["poor", "fine fair wine"], Backbone.fetch(encoder, text=True)
    model, tokenizer = (auto.from_pretrained(encoder) for auto in (transformers.AutoModel, transformers.AutoTokenizer))
    states = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach().numpy() for text in texts]
    assert_allclose(backbone.embed([backbone.tokenise(texts).ids.long()], CPU), list(map(pool, states)), atol=1e-5)


def test_a_revision_is_followed_and_shown(tmp_path, monkeypatch):
    cache, data = tmp_path / "models--tiny--vit", noise(32, 32)
    for commit, mean in (("a" * 40, 0.1), ("b" * 40, 0.2)):
        vision(cache / "snapshots" / commit, image_mean=[mean] * 3)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text("b" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for revision, shown, mean in (("a" * 40, "aaaaaaa", 0.1), (None, "bbbbbbb", 0.2)):
        fit = pt.Polr("y ~ cs(img)", data, nets={"img": pt.Pretrained("tiny/vit", revision=revision)}).fit(**QUICK)
        assert f"tiny/vit at {shown}" in str(fit.summary())
        assert fit.fitted.ensemble.architecture.terms[0].inputs[0].format.mean == pytest.approx([mean] * 3)
    with pytest.raises(pt.PyontramError, match="is a folder"):
        Backbone.fetch(tmp_path, text=False, revision="main")


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_weights_keep_the_names_of_the_checkpoint(kind, tmp_path):
    backbone, expected = Backbone.fetch(vision(tmp_path, kind), text=False), load_file(tmp_path / "model.safetensors")
    assert "encoder.layer.0.attention.attention.query.weight" in expected
    again = {name.removeprefix("model."): value for name, value in stable_state(backbone.module()).items()}
    for weights in (backbone.weights, again):
        assert weights.keys() == expected.keys()
        for name, value in expected.items():
            assert_array_equal(weights[name], value)


@pytest.mark.parametrize(("version", "name"), [("5.0", "attention.attention.query"), ("5.27", "attention.q_proj")])
def test_format_1_opens_whichever_transformers_wrote_it(version, name):
    """Each file has a frozen ViT and a fine-tuned DINOv2, both tiny and untrained."""
    path = FIXTURES / f"v1-transformers-{version}.pyontram"
    with zipfile.ZipFile(path) as file:
        assert name.encode() in file.read("model.json")
    cells = (np.arange(3 * 64).reshape(3, 8, 8) ** 2 % 251).astype(np.uint8)
    found = pt.load(path).contributions(pd.DataFrame(index=range(3)), inputs={"a": cells, "b": cells})
    assert_allclose(found, json.loads(path.with_suffix(".json").read_text()), rtol=1e-3)
