"""Runs that are resumed, or that share their work with threads or processes."""

import io
import json
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import pyontram as pt
from pyontram.fit.neural.members import has_bfloat16
from tests.fit.neural.inputs.test_backbones import noise, vision
from tests.fit.neural.launch import run_twice

QUICK = {"seed": 0, "progress": False, "epochs": 2, "ensemble": 2}


def test_a_checkpoint_is_refused_after_any_change(pictures, tmp_path):
    data, path = pictures.assign(a=np.arange(200) // 2, b=np.arange(200) // 4), tmp_path / "run"

    def fit(frame=data, formula="y ~ cs(img) + x", cluster="a", net=None, link="logit", **settings):
        model = pt.Polr(formula, frame, cluster=cluster, link=link, nets={"img": net or pt.Cnn()})
        return model.fit(**QUICK | settings, checkpoint=path)

    assert_array_equal(fit().predict(), fit(data.assign(light=0).set_axis(range(1, 201))).predict())
    retouched = [cell.copy() for cell in data["img"]]
    retouched[1][0, 0] += 1
    for change in (
        *({"cluster": cluster} for cluster in ("b", None)),
        *({"net": net} for net in (pt.Cnn(flip=True), pt.Cnn(shift=0.2), pt.Cnn(size=10))),
        *({"frame": frame} for frame in (data.assign(img=retouched), data.assign(x=-data["x"]), data[::-1])),
        {"formula": "y ~ cs(img) + x + offset(a / 100)"},
        {"formula": "y ~ ci(img) + x"},
        {"link": "probit"},
        {"seed": 1},
        {"epochs": 3},
        {"ensemble": 3},
        {"inference": False},
    ):
        with pytest.raises(pt.PyontramError, match="other data, settings"):
            fit(**change)


def test_seed_repeats_in_threads(pictures):
    model, state = pt.Polr("y ~ cs(img) + ci(light, x)", pictures), torch.get_rng_state()

    def predict(seed):
        return model.fit(**QUICK | {"seed": seed}).predict().to_numpy()

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(predict, [0, 1, 0, 1]))
    assert_array_equal(found, [predict(0), predict(1)] * 2)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("terminal", [False, True])
def test_the_progress_bar_shows_only_on_a_terminal(terminal, tmp_path, monkeypatch):
    model, stream = pt.Polr("y ~ cs(img)", noise(8, 8), nets={"img": vision(tmp_path)}), io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    model.fit(**QUICK | {"progress": True})
    assert "Training" in stream.getvalue() if terminal else not stream.getvalue()


def test_a_fine_tuned_backbone_is_saved_under_the_names_of_its_checkpoint(tmp_path):
    data, net = noise(8, 8), pt.Pretrained(vision(tmp_path, "dinov2"), finetune=True)
    fit = pt.Polr("y ~ cs(img)", data, nets={"img": net}).fit(**QUICK)
    fit.save(tmp_path / "saved")
    with zipfile.ZipFile(tmp_path / "saved") as file:
        text = file.read("model.json").decode()
    assert "attention.attention.query" in text and "mlp.weights_in" in text and "_proj" not in text
    assert_array_equal(pt.load(tmp_path / "saved").predict(data), fit.predict())


def test_emulated_bfloat16_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    for native in (False, True):
        answer = lambda including_emulation=True, native=native: native or including_emulation  # noqa: E731
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", answer)
        assert has_bfloat16(torch.device("cuda")) == native and not has_bfloat16(torch.device("cpu"))


def test_a_fit_on_the_cpu_predicts_there(data, tmp_path, monkeypatch):
    fit = pt.Polr("y ~ cs(z)", data, nets={"z": nn.Linear(1, 1)}).fit(**QUICK, device="cpu")
    fit.save(tmp_path / "model")
    loaded, expected = pt.load(tmp_path / "model", nets={"z": nn.Linear(1, 1)}), fit.predict()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for twin in (fit, loaded):
        assert_array_equal(twin.predict(data), expected)


WORKER = """
import json, sys, torch, pyontram as pt
from datetime import timedelta
from pathlib import Path
from torch import nn
from pyontram.fit.neural.training import Trainer
from tests.conftest import simulate

folder, rank = Path(sys.argv[1]), int(sys.argv[2])
torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", timedelta(seconds=100), 2, rank)
data, found, train = simulate(200), {}, Trainer._train_epoch


def fit(name, frame=data, start=rank, **options):
    torch.manual_seed(start)
    own = nn.Sequential(nn.Linear(1, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1))
    own[0].unused = nn.Linear(1, 1)
    try:
        result = pt.Polr("y ~ cs(z) + x", frame, nets={"z": own}).fit(epochs=4, distributed=True, **options)
        found[name] = [result.params["x"], *result.predict(type="lp")]
    except (pt.PyontramError, InterruptedError) as error:
        found[name] = str(error)


def dying(trainer, seed):
    if trainer.epoch == 2:
        raise InterruptedError
    return train(trainer, seed)


fit("whole", seed=0)
Trainer._train_epoch = dying
fit("killed", seed=0, checkpoint=folder / f"disk {rank}")
Trainer._train_epoch = train
fit("resumed", start=rank + 2, checkpoint=folder / f"disk {rank}")
fit("unwritable", checkpoint=folder / "missing" / "run")
fit("sharded", data[rank::2])
(folder / f"{rank}.json").write_text(json.dumps(found))
torch.distributed.destroy_process_group()
"""


def test_processes_agree_on_a_users_module_and_resume_without_a_shared_disk(tmp_path, monkeypatch):
    run_twice(WORKER, tmp_path, monkeypatch)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert first == second and not (tmp_path / "disk 1").exists()
    assert_allclose(first["resumed"], first["whole"], atol=1e-5)
    assert "Cannot write" in first["unwritable"] and "Process 1 has other data" in first["sharded"]
