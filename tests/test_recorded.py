"""R's recorded answers, and the synthetic inputs that break other packages."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyontram as pt
from validation import cases

HARD = cases.REFERENCE / "hard"
CASES = cases.load(cases.REFERENCE / "builtin.json") + cases.load(HARD / "cases.json")


def read(file, setup, prefix=""):
    options = {} if prefix else {key: setup[key] for key in ("dtype", "dtype_backend") if key in setup}
    frame = cases.frame(file, HARD, **options).astype(setup.get(f"{prefix}astype", {}))
    for key in ("categorical", "ordered"):
        for name, levels in setup.get(prefix + key, {}).items():
            frame[name] = pd.Categorical(frame[name], levels, ordered=key == "ordered")
    return frame.set_index(setup["index"]) if f"{prefix}index" in setup else frame


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case):
    setup = case.get("setup", {})
    data = read(case["file"], setup)
    before, fit = data.copy(deep=True), None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pt.PyontramWarning)
        try:
            fit = cases.fit(case, data)
            logs = fit.predict(read(case["newdata"], setup, "new_"), log=True) if "newdata" in case else None
            outcome, text = "warning" if caught else "fit", " ".join(str(w.message) for w in caught)
        except pt.PyontramError as error:
            outcome, text = "error", str(error)
    assert outcome in case.get("expect", ["fit"]), text
    assert outcome == "fit" or all(word.lower() in text.lower() for word in case["mention"])
    assert data.equals(before)
    if outcome == "error" or "coef" not in case:
        return
    coef, se = pd.Series(case["coef"]), pd.Series(case["se"])
    assert set(fit.params.index) == set(coef.index)
    assert ((fit.params - coef).abs() / se).max() < 1e-4
    assert ((fit.bse - se).abs() / se).max() < 1e-4
    assert_allclose(fit.llf, case["loglik"], rtol=1e-10, atol=1e-6)
    assert_allclose(fit.baseline, case["baseline"], rtol=1e-4, atol=1e-4)
    assert_allclose(fit.loglike(data), fit.llf, rtol=1e-9)
    if "cdf" in case:
        assert_allclose(fit.predict(data.head(3), "cdf", case["at"]), case["cdf"], atol=1e-5)
    if "proba" in case:
        assert_allclose(np.exp(logs), [row or [np.nan] * logs.shape[1] for row in case["proba"]], atol=1e-6)
    if "log_proba" in case:
        assert_allclose(logs, case["log_proba"], rtol=1e-5, atol=1e-5)
