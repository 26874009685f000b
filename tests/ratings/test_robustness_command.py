"""`sentinel robustness`."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from sentinel.cli._robustness.data import read_data
from sentinel.cli._robustness.report import BETAS
from sentinel.cli.robustness import command
from sentinel.stats.knn_attack import measure_attack
from sentinel.stats.robustness import expected_error
from sentinel.tables.options import ReadOptions
from tests.support.environment import public_data
from tests.support.raters import community


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def answer(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


@pytest.fixture
def clusters(tmp_path):
    rng, path = np.random.default_rng(1), tmp_path / "items.csv"
    rows = [f"{rng.normal(20 * (n % 2))},{rng.choice(['red', 'blue'])},{'ab'[n % 2]}" for n in range(1500)]
    path.write_text("\n".join(["size,colour,label", *rows]))
    return path


def test_error_is_theorem_2_with_fair_ties():
    found = answer("--k", 2, "--beta", 1, "--mu", 0.5, "--positive-share", 0.5)
    assert (found["error"], found["printed_error"], found["fakes"]) == (pytest.approx(0.5), 0.25, None)


def test_the_table_names_the_k_for_a_budget_and_calls_theorem_1_vacuous():
    output = run("--beta", 0.3, "--dimensions", 22).output
    assert "The smallest k within the budget is 9." in output and "Theorem 1 is vacuous" in output


def test_theorem_1_is_given_where_it_holds():
    assert answer("--k", 3, "--real", 5000, "--dimensions", 1)["theorem1"]["bound"] > 0.999


def test_a_file_of_items_is_measured_beside_the_forecast_and_drawn(clusters, tmp_path):
    curve = answer(clusters, "--trials", 15, "--plot", tmp_path / "curve.svg")["curve"]
    assert [point["measured"] for point in curve] == pytest.approx(
        [point["error"] for point in curve], abs=0.03
    )
    assert "measured" in (tmp_path / "curve.svg").read_text()


def test_a_file_of_ratings_becomes_likes_and_dislikes(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text(
        "user,item,rating\n" + "".join(f"{user},{item},{value}\n" for _, user, item, value in community())
    )
    found = answer(path, "--trials", 10, "--mu", 0)
    assert found["curve"][0]["measured"] < found["curve"][-1]["measured"]
    assert found["curve"][-1]["measured"] == pytest.approx(found["positive_share"], abs=0.02)


def test_theorem_2_is_within_one_and_a_half_points_on_mushroom():
    data = read_data(public_data("mushroom", "data.csv.gz"), ReadOptions(), k=10)
    mus = np.array([0, 0.5, 1])
    measured = measure_attack(data.draw, 10, BETAS, mus, real=700, trials=40, seed=1)
    forecast = expected_error(10, np.array(BETAS), mus[:, None], measured.positive_shares.mean())
    assert np.abs(measured.errors.mean(axis=0) - forecast).max() <= 0.015


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--beta", "nan"], "not a number"),
        (["--mu", 2], "--mu"),
        (["--plot", "curve.txt"], ".png"),
        (["FILE", "--beta", 1], "at most 0.95"),
        (["FILE", "--k", 900], "2700 labelled items"),
        (["FILE", "--positive-class", "z"], "no item has the class 'z'"),
    ],
)
def test_a_mistake_is_named(arguments, cause, clusters):
    result = run(*[clusters if argument == "FILE" else argument for argument in arguments])
    assert result.exit_code != 0 and cause in result.output
