import copy
import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyontram as pt
from pyontram import limits
from tests.conftest import simulate

RICH = "Surv(time, event) | s ~ poly(x, 2) + cr(z, df=3, constraints='center')"
RICH += " + C(g, contr.sum) + offset(w / 9) | scale(x)"


@pytest.fixture
def saved(data, tmp_path):
    pt.Polr("y ~ log(z) + scale(x)", data).fit().save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change, name="model.json"):
    with zipfile.ZipFile(path) as file:
        members = {member: file.read(member) for member in file.namelist()}
    changed = change(members[name])
    assert changed != members[name]
    with zipfile.ZipFile(path, "w") as file:
        for member, content in (members | {name: changed}).items():
            file.writestr(member, content)


def test_a_new_process_predicts_identically(data, tmp_path):
    fits = [pt.Coxph(RICH, data).fit(), pt.Polr("y ~ ci(z, g) + bs(x, df=4)", data).fit(epochs=3, progress=False)]
    data[:9].to_parquet(tmp_path / "new")
    for number, fit in enumerate(fits):
        fit.save(tmp_path / str(number))
        for twin in (pt.load(tmp_path / str(number)), pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
            assert str(twin.summary()) == str(fit.summary())
    code = "import pyontram as pt, pandas as pd, numpy as np\n"
    code += "np.save('out', [pt.load(n).predict(pd.read_parquet('new'), 'cdf', [2]) for n in '01'])"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "out.npy"), [fit.predict(data[:9], "cdf", [2]) for fit in fits])


def test_models_survive_pickle(data):
    model = pt.Coxph(RICH, data)
    assert pickle.loads(pickle.dumps(model)).fit().llf == model.fit().llf


def test_no_training_rows_are_saved(tmp_path):
    for rows in (500, 5000):
        pt.Polr("y ~ x + g", simulate(rows), cluster="id").fit().save(tmp_path / str(rows))
    assert abs((tmp_path / "500").stat().st_size - (tmp_path / "5000").stat().st_size) < 50
    with pytest.raises(pt.PyontramError, match="no training rows"):
        pt.load(tmp_path / "500").drop1()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"log(_v1_)", b"__import__('os').mkdir('hacked')", "not allowed"),
        (b"log(_v1_)", b"np.save('hacked', _v1_)", "not allowed"),
        (b"log(_v1_)", b"scale(_v1_)", "state is missing"),
        (b'"kind": "thresholds"', b'"kind": "Popen"', "damaged.*Popen"),
        (b'"state":', b'"context": {}, "state":', "damaged.*context"),
        (b'"sign": -1', b'"sign": 2', "damaged.*family.sign"),
        (b'"link": "logit"', b'"link": "loggit"', "do not match"),
        (b'"beta": {"array": 2}', b'"beta": {"array": 1}', "damaged"),
        (b'"converged": true, ', b"", "damaged.*converged"),
        (b'"size": 3', b'"size": 1000000000000', "do not match"),
        (b'"version": 2', b'"version": 3', "Upgrade"),
    ],
)
def test_tampered_files_are_refused(old, new, words, saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    rewrite(saved, lambda text: text.replace(old, new))
    with pytest.raises(pt.PyontramError, match=words):
        pt.load(saved)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    ("hidden", "words"), [(b"25", "networks and weights do not match"), (b"1000000", "hidden: Input should be less")]
)
def test_a_network_must_have_the_sizes_that_the_file_states(hidden, words, data, tmp_path):
    pt.Polr("y ~ cs(x)", data).fit(epochs=1, ensemble=1, progress=False).save(tmp_path / "model")
    rewrite(tmp_path / "model", lambda text: text.replace(b'"hidden": 24', b'"hidden": ' + hidden))
    with pytest.raises(pt.PyontramError, match=words):
        pt.load(tmp_path / "model")


def test_pickled_truncated_and_oversized_files_are_refused(saved, monkeypatch):
    whole, pickled = saved.read_bytes(), io.BytesIO()
    np.save(pickled, np.array([{}]))
    rewrite(saved, lambda _: pickled.getvalue(), "0.npy")
    for content in (saved.read_bytes(), whole[: len(whole) // 2], whole[:200] + b"x" + whole[201:], b""):
        saved.write_bytes(content)
        with pytest.raises(pt.PyontramError, match="truncated or damaged"):
            pt.load(saved)
    saved.write_bytes(whole)
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 1000)
    with pytest.raises(pt.PyontramError, match="unpacks to more"):
        pt.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    before, fit = saved.read_bytes(), pt.load(saved)

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(pt.PyontramError, match="No space"):
        fit.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
