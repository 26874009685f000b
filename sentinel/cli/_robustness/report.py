"""The answers of `sentinel robustness`, as JSON values, as text and as a plot."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from sentinel.stats.knn_attack import Measured
from sentinel.stats.robustness import (
    Ties,
    breaking_share,
    effective_noise,
    expected_error,
    fakes_needed,
    smallest_k,
)
from sentinel.stats.worst_case import worst_case

Json = dict[str, Any]

BETAS = tuple(tenth / 10 for tenth in range(10))


@dataclass(frozen=True)
class Plan:
    k: int
    beta: float | None
    mu: float
    positive_share: float
    ties: Ties
    budget: float
    real: int
    dimensions: int | None
    epsilon: float
    boundary: float


def _finite(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def _point(plan: Plan, beta: float, shares: Any) -> Json:
    return {
        "beta": beta,
        "fakes": _finite(np.round(fakes_needed(beta, plan.real))),
        "effective_noise": effective_noise(beta, plan.mu, plan.positive_share),
        "error": float(np.mean(expected_error(plan.k, beta, plan.mu, shares, plan.ties))),
        "printed_error": float(np.mean(expected_error(plan.k, beta, plan.mu, shares, "printed"))),
    }


def _theorem1(plan: Plan, dimensions: int) -> Json:
    # Through text, so that 0.1 is one tenth and the roundings up are exact.
    beta, mu, share, epsilon, boundary = (
        Fraction(str(value))
        for value in (plan.beta or 0, plan.mu, plan.positive_share, plan.epsilon, plan.boundary)
    )
    # At most a thousand fakes for each real item: the bound is vacuous long before.
    items = round(plan.real / max(1 - beta, Fraction(1, 1000)))
    noise = Fraction(effective_noise(beta, mu, share))  # type: ignore[arg-type]
    found = worst_case(plan.k, items, noise, dimensions, epsilon, boundary)
    logs = {
        name.replace("log_", "log10_"): _finite(log / math.log(10)) for name, log in found._asdict().items()
    }
    return {"bound": found.bound, "vacuous": found.vacuous, "epsilon": plan.epsilon, **logs}


def answer(plan: Plan, betas: list[float], measured: Measured | None) -> Json:
    """With a `beta` in the plan, its point of the curve is at the top level too."""
    curve = [
        _point(plan, beta, measured.positive_shares if measured else plan.positive_share) for beta in betas
    ]
    for column, point in enumerate(curve if measured else []):
        errors = measured.errors[:, 0, column]  # type: ignore[union-attr]
        point |= {
            "measured": float(errors.mean()),
            "trials_within_epsilon": float((errors < plan.epsilon).mean()),
        }
    breaking = float(breaking_share(plan.k, plan.mu, plan.positive_share, plan.budget, plan.ties))
    found: Json = {
        name: getattr(plan, name) for name in ("k", "mu", "positive_share", "ties", "budget", "real")
    }
    found |= {"breaking_beta": breaking if breaking < 1 else None}
    found |= {"breaking_fakes": _finite(np.floor(fakes_needed(breaking, plan.real)) + 1)}
    if plan.beta is not None:
        found |= curve[betas.index(plan.beta)]
        found["smallest_k"] = smallest_k(plan.beta, plan.mu, plan.positive_share, plan.budget, plan.ties)
    if plan.dimensions:
        found["theorem1"] = _theorem1(plan, plan.dimensions)
    return found | {"curve": curve}


def _table(found: Json) -> list[str]:
    columns = {"beta": "beta", "fakes": "fakes", "effective_noise": "wrong labels", "error": "error"}
    if found["k"] % 2 == 0:
        columns["printed_error"] = "as printed"
    if "measured" in found["curve"][0]:
        columns |= {"measured": "measured", "trials_within_epsilon": "below epsilon"}
    rows = [list(columns.values())]
    for point in found["curve"]:
        fakes = "endless" if point["fakes"] is None else f"{point['fakes']:,.0f}"
        rows.append([fakes if key == "fakes" else f"{point[key]:.1%}" for key in columns])
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return ["".join(map(str.rjust, row, widths)) for row in rows]


def lines(found: Json) -> list[str]:
    setting = f"k = {found['k']}, mu = {found['mu']:g}, {found['positive_share']:.0%} positive"
    text = [f"{setting}, {found['real']:,} real items, {found['ties']} ties", "", *_table(found), ""]
    budget = f"the error budget of {100 * found['budget']:g}%"
    if found["breaking_beta"] is None:
        text.append(f"No number of fakes breaks {budget}.")
    else:
        text.append(
            f"{found['breaking_fakes']:,.0f} fakes (beta = {found['breaking_beta']:.1%}) break {budget}."
        )
    if "beta" in found:
        k = found["smallest_k"]
        meets = f"The smallest k within the budget is {k}." if k else "No k up to 1,000 is within the budget."
        text.append(f"At beta = {100 * found['beta']:g}% the error is {found['error']:.2%}. {meets}")
    if bound := found.get("theorem1"):
        claim = f"P(error < {bound['epsilon']:g}) >= {bound['bound']:.6g}"
        risk = max(bound["log10_dense_risk"] or 0, bound["log10_sparse_risk"] or 0)
        vacuous = f"Theorem 1 is vacuous here: {claim}, because it subtracts 10^{risk:.1f} from 1."
        text.append(vacuous if bound["vacuous"] else f"Theorem 1: {claim}.")
    return text


def plot(found: Json, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes, fine = figure.subplots(), np.linspace(0, 1, 201)
    setting = (found["k"], fine, found["mu"], found["positive_share"])
    axes.plot(fine, expected_error(*setting, found["ties"]), label=f"Theorem 2, {found['ties']} ties")
    if found["k"] % 2 == 0:
        axes.plot(fine, expected_error(*setting, "printed"), ":", color="C0", label="Theorem 2 as printed")
    if "measured" in found["curve"][0]:
        betas, errors = ([point[key] for point in found["curve"]] for key in ("beta", "measured"))
        axes.plot(betas, errors, "o", color="C1", label="measured")
    axes.axhline(found["budget"], color="grey", linewidth=0.8, label="error budget")
    axes.set(xlabel="share of fakes, β", ylabel="error", title=f"k = {found['k']}, μ = {found['mu']:g}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    figure.savefig(path)
