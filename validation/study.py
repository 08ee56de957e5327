"""The coverage study of intervals beside a network: python -m validation.study DATA_FOLDER.

Replicates are kept in results/ and not run again. Every fit uses the public interface and its defaults.
"""

import argparse
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.stats import binomtest

import pyontram as pt
from validation.harness import Store, markdown, timed, workers
from validation.scenarios import OTHER_DESIGNS, SCENARIOS, Draw, Scenario, draw

STREAM = 2027
"""The first word of every seed here. The method was developed on stream 1."""
NAIVE_SHARE = 0.05
NEW_ROWS = 300
ALL = SCENARIOS | OTHER_DESIGNS


def interval(fit: pt.Results, truth: dict) -> dict:
    return {name: [fit.params[name] - value, fit.bse[name]] for name, value in truth.items()}


def model(sample: Draw):
    return getattr(pt, sample.model)(sample.formula, sample.data, inputs=sample.inputs, **sample.options)


def classical(sample: Draw, formula: str, **columns) -> pt.Results:
    return getattr(pt, sample.model)(formula, sample.data.assign(**columns), **sample.options).fit()


def replicate(scenario: Scenario, seed: list[int], folder: Path | None, naive: bool) -> dict:
    """Return each method's errors and standard errors, and what the correction costs."""
    sample, new = draw(scenario, seed, folder), draw(replace(scenario, rows=NEW_ROWS), [*seed, 1], folder)
    term = f"{scenario.term}(B)"
    fit, seconds = timed(model(sample).fit, seed=seed[-1], progress=False)
    result = {"ours": interval(fit, sample.truth), "limit": interval(classical(sample, sample.limit), sample.truth)}
    result["p_added"] = fit.added_value(term, new.data, inputs=new.inputs)["p"]
    if naive:
        joint, joint_seconds = timed(model(sample).fit, seed=seed[-1], progress=False, inference=False)
        as_offset = classical(sample, sample.formula.replace(term, "offset(eta)"), eta=joint.contributions()[term])
        scores = [part.score(new.data, replicates=0, inputs=new.inputs).loc["nll", "estimate"] for part in (fit, joint)]
        result |= {
            "naive": interval(as_offset, sample.truth),
            "time": seconds / joint_seconds,
            "nll": scores[0] - scores[1],
        }
    return result


def job(folder: Path, name: str, number: int) -> tuple[str, dict]:
    torch.set_num_threads(1)
    scenario, seed = ALL[name], [STREAM, list(ALL).index(name), number]
    return f"{name}/{number}", replicate(scenario, seed, folder, number < NAIVE_SHARE * scenario.replicates)


def covered(results: list[dict], method: str, name: str) -> np.ndarray:
    errors = np.array([result[method][name] for result in results if method in result]).reshape(-1, 2)
    return np.abs(errors[:, 0]) <= 1.959964 * errors[:, 1]


def summarise(scenario: str, results: list[dict]) -> list[dict]:
    rows = []
    for name in results[0]["ours"]:
        ours, limit = (np.array([result[method][name] for result in results]) for method in ("ours", "limit"))
        hits, naive = covered(results, "ours", name), [r["naive"][name][0] for r in results if "naive" in r]
        low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
        rows.append(
            {
                "scenario": scenario,
                "coefficient": name,
                "replicates": len(hits),
                "bias": ours[:, 0].mean(),
                "coverage": hits.mean(),
                "from": low,
                "to": high,
                "width": ours[:, 1].mean() / limit[:, 1].mean(),
                "limit's coverage": covered(results, "limit", name).mean(),
                "naive bias": np.mean(naive),
                "naive coverage": covered(results, "naive", name).mean(),
            }
        )
    return rows


def report(stored: dict) -> bool:
    """Print the tables, and return whether the study is complete and passed."""
    results = {
        name: found for name in ALL if (found := [v for key, v in stored.items() if key.rpartition("/")[0] == name])
    }
    table = pd.DataFrame([row for name, found in results.items() for row in summarise(name, found)])
    print(markdown(table), end="\n\n")
    costs = [
        {
            "scenario": name,
            "term found to add": np.mean([result["p_added"] < 0.05 for result in found]),
            "time against inference=False": np.mean([result["time"] for result in found if "time" in result]),
            "NLL against inference=False": np.mean([result["nll"] for result in found if "nll" in result]),
        }
        for name, found in results.items()
    ]
    print(markdown(pd.DataFrame(costs)), end="\n\n")
    study = table[table["scenario"].isin(SCENARIOS)]
    widest = np.where([ALL[name].rows >= 3_000 for name in study["scenario"]], 1.3, 2.0)
    checks = {
        "all replicates are run": all(len(results.get(name, [])) >= s.replicates for name, s in SCENARIOS.items()),
        f"mean coverage {study['coverage'].mean():.1%} is at least 93%": study["coverage"].mean() >= 0.93,
        "no Monte Carlo interval lies below 92%": (study["to"] >= 0.92).all(),
        "widths are within their limits": (study["width"] <= widest).all(),
    }
    print(*(f"{'yes' if passed else 'NO '}: {claim}" for claim, passed in checks.items()), sep="\n")
    return all(checks.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds images/utkface.parquet")
    parser.add_argument("-k", default="", metavar="REGEX", help="run only the scenarios whose name matches")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    arguments, store = parser.parse_args(), Store("study")
    done = store.read()
    # All scenarios advance together, so that a stopped run has some of each.
    todo = sorted(
        (number / scenario.replicates, name, number)
        for name, scenario in ALL.items()
        for number in range(scenario.replicates)
        if re.search(arguments.k, name) and f"{name}/{number}" not in done
    )
    with workers(arguments.jobs) as pool:
        for key, result in pool.map(partial(job, arguments.folder), *list(zip(*todo))[1:]) if todo else ():
            store.add(key, result)
    return int(not report(store.read()))


if __name__ == "__main__":
    sys.exit(main())
