"""A plain k-NN under biased label noise, beside Theorems 1 and 2."""

from fractions import Fraction
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from sentinel.cli._robustness.data import read_data
from sentinel.cli._robustness.report import BETAS
from sentinel.stats.knn_attack import Measured, measure_attack
from sentinel.stats.robustness import Ties, effective_noise, expected_error
from sentinel.stats.worst_case import worst_case
from sentinel.tables.options import ReadOptions

K, MUS, REAL, TRIALS, EPSILON = 10, (0.0, 0.5, 1.0), 700, 40, Fraction(1, 4)


def forecast(measured: Measured, mu: float, ties: Ties) -> np.ndarray:
    return expected_error(K, np.array(BETAS), mu, measured.positive_shares[:, None], ties).mean(axis=0)


def rescaled_theorem1(measured: Measured, mu: float, dimensions: int) -> np.ndarray:
    """The curve in the paper's plots, (A(1) − A(β)) / (A(1) − A(0)), of the unclamped product A.

    With any noise both factors are huge and negative, so A is the product of the two risks.
    """
    share = float(measured.positive_shares.mean())
    noises = [Fraction(effective_noise(beta, mu, share)) for beta in (*BETAS, 1.0)]
    cases = [worst_case(K, measured.real, noise, dimensions, EPSILON) for noise in noises]
    assert all(case.vacuous for case in cases), "the caption says that the bound itself is zero"
    logs = np.array([case.log_dense_risk + case.log_sparse_risk for case in cases])
    return 1 - np.exp(logs[:-1] - logs[-1])


def reproduce(name: str, path: Path) -> Figure:
    data = read_data(path, ReadOptions(), K)
    measured = measure_attack(data.draw, K, BETAS, MUS, real=REAL, trials=TRIALS, seed=1)
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    errors, relative, absolute = figure.subplots(1, 3)
    click.echo(f"\n{name}: {data.description}; error without fakes {measured.errors[:, 0, 0].mean():.1%}")
    click.echo("  mu   worst miss in points: fair ties, as printed   error at beta = 0.5 and 0.9")
    for row, mu in enumerate(MUS):
        error, colour = measured.errors[:, row].mean(axis=0), f"C{row}"
        fair, printed = forecast(measured, mu, "fair"), forecast(measured, mu, "printed")
        misses = "".join(f"{100 * np.abs(curve - error).max():12.1f}" for curve in (fair, printed))
        click.echo(f"{mu:4g}{'':15}{misses}{error[5]:18.1%}{error[9]:9.1%}")
        errors.plot(BETAS, error, "o", color=colour, label=f"μ = {mu:g}")
        relative.plot(BETAS, (1 - error) / (1 - error[0]), "o", color=colour)
        for curve, style in ((fair, "-"), (printed, ":")):
            errors.plot(BETAS, curve, style, color=colour)
            relative.plot(BETAS, 1 - curve, style, color=colour)
        absolute.plot(BETAS, (measured.errors[:, row] < float(EPSILON)).mean(axis=0), "o", color=colour)
        absolute.plot(BETAS, rescaled_theorem1(measured, mu, data.dimensions), "--", color=colour)
    for style, label in (("o", "measured"), ("-", "Theorem 2, fair ties"), (":", "Theorem 2 as printed")):
        relative.plot([], [], style, color="black", label=label)
    absolute.plot([], [], "--", color="black", label="Theorem 1, rescaled")
    absolute.plot(BETAS, np.zeros(len(BETAS)), color="grey", label="Theorem 1's bound")
    titles = (f"{name}: error", "Accuracy relative to no attack", f"Trials with error below {float(EPSILON)}")
    for axes, title in zip((errors, relative, absolute), titles, strict=True):
        axes.set(xlabel="share of fakes, β", title=title)
        axes.legend()
    return figure
