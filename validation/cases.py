"""Recorded cases, and models drawn at random, as calls to the public interface."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.datasets

import pyontram as pt

REFERENCE = Path(__file__).parent.parent / "tests/reference"


def load(path: Path) -> list[dict]:
    return json.loads(path.read_text(encoding="utf-8"))


def frame(file: str, folder: Path | None = None, **options) -> pd.DataFrame:
    if file.startswith("statsmodels:"):
        return getattr(statsmodels.datasets, file.partition(":")[2]).load_pandas().data
    return pd.read_csv(folder / file, sep=";" if file.startswith("winequality") else ",", **options)


def fit(case: dict, data: pd.DataFrame) -> pt.Results:
    return getattr(pt, case.get("model", "Polr"))(case["formula"], data, **case.get("options", {})).fit()


def random_case(seed: int) -> tuple[dict, pd.DataFrame]:
    """Draw a family, a response, terms and options, and simulate data for them."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(120, 600))

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    data = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b": rng.uniform(size=n),
            "g": rng.choice(list("pqr"), n),
            "s": rng.choice(list("uv"), n),
        }
    )
    data["w"], data["known"] = rng.integers(1, 4, n), rng.normal(size=n) / 3
    latent = data["a"] * rng.normal() / 2 + (data["g"] == "q") / 2 + rng.logistic(size=n) * (1 + data["b"] / 3)
    model, options = pick("Polr", "Polr", "Colr", "Colr", "Coxph", "BoxCox", "Lehmann", "Lm", "Survreg"), {}
    if model == "Polr":
        response, data["y"] = "y", pd.qcut(latent, int(rng.integers(3, 8)), labels=False)
        options["link"] = pick("logit", "probit", "cloglog", "loglog", "cauchit")
    else:
        y, end = np.exp(latent / 4 + 1).round(pick(1, 2, 6)) + 0.1, rng.uniform(2, 9, n)
        data = data.assign(y=y, time=np.minimum(y, end), event=y <= end, lo=np.floor(y * 2) / 2 + 0.05)
        data = data.assign(hi=data["lo"] + 0.5, entry=data["time"] * rng.uniform(0.05, 0.6, n))
        response = pick(
            "y",
            "y",
            "Surv(time, event)",
            "Surv(time, event)",
            "Surv(entry, time, event)",
            'Surv(time, event, type="left")',
            'Surv(lo, hi, type="interval2")',
        )
        if model == "Survreg":
            options["dist"] = pick(
                "weibull", "exponential", "rayleigh", "lognormal", "loglogistic", "gaussian", "logistic"
            )
        elif model != "Lm":
            classical = [
                {"prob": (0.1, 0.9)},
                {"log_first": True},
                {"support": (1, 6)},
                {"prob": (0.05, 0.95), "extrapolate": True},
            ]
            options = {"baseline": "smooth", "order": int(rng.integers(3, 8))} | pick(
                *classical, *[{}] * 3 * ("type" not in response)
            )
    shift = pick("a", "a + g", "a + b + g", "a * g", "a + g + offset(known)")
    strata, scale = pick(("", ""), ("", ""), (" | s", ""), ("", " | b"))
    if scale and "offset" not in shift:
        options["scale_shift"] = pick(False, True)
    options |= pick({}, {}, {"weights": "w"})
    return {
        "name": f"random {seed}",
        "model": model,
        "formula": f"{response}{strata} ~ {shift}{scale}",
        "options": options,
    }, data


def random_step_case(seed: int) -> tuple[dict, pd.DataFrame]:
    """Draw a model with a step h that ``orm`` or ``coxph`` has too, and simulate tied and skewed data for it."""
    rng = np.random.default_rng([seed, 1])

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    n = pick(40, 120, 400, 900)
    data = pd.DataFrame({"a": rng.normal(size=n), "year": rng.uniform(1990, 2020, n), "g": rng.choice(list("pqr"), n)})
    data = data.assign(s=rng.integers(pick(2, n // 10), size=n), known=rng.normal(size=n) / 3)
    data = data.assign(w=rng.integers(1, 4, n), pw=rng.lognormal(0, 0.5, n))
    latent = data["a"] * rng.normal() / 2 + (data["g"] == "q") / 2 + rng.logistic(size=n)
    y = np.exp(latent * pick(0.3, 1)).round(pick(0, 1, 6))
    y = np.where(y < np.quantile(y, pick(0, 0, 0.4)), 0, y) + 1
    end = (1 + rng.exponential(3 * y.mean() - 3, n)).round(pick(1, 6))
    data = data.assign(y=y, time=np.minimum(y, end), event=y <= end)
    data["entry"] = data["time"] * rng.uniform(-0.3, 0.9, n).clip(0)
    model, options = pick("Coxph", "Coxph", "Coxph", "Colr", "BoxCox", "Lehmann"), {"baseline": "steps"}
    if model == "Coxph":
        response = pick("y", "Surv(time, event)", "Surv(time, event)", "Surv(entry, time, event)") + pick("", " | C(s)")
        options["ties"] = pick("efron", "efron", "breslow")
    else:
        response = pick("y", "Surv(time, event)")
    options |= pick({}, {}, {"weights": "w"}, {"weights": "pw"})
    formula = f"{response} ~ {pick('a', 'a + g', 'a + year + g', 'a * g', 'a + g + offset(known)')}"
    return {"name": f"random steps {seed}", "model": model, "formula": formula, "options": options}, data
