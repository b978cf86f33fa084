"""The benchmarks' own parts, on which every published figure rests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer

from benchmarks.tuning import metrics, regret, tables


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": rng.normal(size=200).round(3),
            "rooms": rng.choice(["1", "2", "3+"], 200),
            "target": rng.choice(["None", "yes"], 200),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";"},
        {"index": True},
        {"sep": "\t"},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"header": ["Size", "Rooms ", " Target"]},
    ],
)
def test_usual_forms_of_a_file_read_alike(table, tmp_path, options):
    table.to_csv(tmp_path / "t.csv", **{"index": False, **options})
    X, y = tables.load(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(X.assign(target=y), table)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.to_csv(index=False, sep=";", decimal=","), "'size' holds numbers"),
        (lambda t: t.to_csv(index=False) + "#DIV/0!,1,yes\n", "but also '#DIV/0!'"),
        (lambda t: t.to_csv(index=False) + "inf,1,yes\n", "but also 'inf'"),
        (lambda t: t.to_csv(index=False) + "0.5,1,\n", "1 rows have no target"),
        (lambda t: t.to_csv(index=False) + "0.5,1,maybe\n", "'maybe' is too rare"),
        (lambda t: t.to_csv(index=False, header=False), "first line must name"),
        (lambda t: t[:50].to_csv(index=False), "has 50 rows"),
        (lambda t: t.to_csv(index=False, header=["a", "A", "target"]), "each once"),
        (lambda t: t.to_csv(index=False, header=["a", "target", "target"]), "each once"),
        (lambda t: t.assign(size=[np.inf, 1] * 100).to_csv(), "but also 'inf'"),
        (lambda t: t.assign(target=["yes", "yes "] * 100).to_csv(), "target that varies"),
        (lambda t: "", "Cannot read"),
    ],
)
def test_a_doubtful_file_is_refused(table, tmp_path, spoil, message):
    (tmp_path / "t.csv").write_text(spoil(table))
    with pytest.raises(SystemExit, match=message):
        tables.subsample(tmp_path / "t.csv", 100, 0)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("roc_auc", "roc_auc_ovr"),
        ("log_loss", "neg_log_loss"),
        ("squared_error", "neg_mean_squared_error"),
    ],
)
def test_the_quick_metrics_are_scikit_learns(n_classes, ours, theirs):
    X, y = load_digits(n_class=n_classes, return_X_y=True)
    X = X[:, 2:5] / 16
    model = (Ridge() if ours == "squared_error" else LogisticRegression()).fit(X, y)
    assert metrics.Scorer(ours)(model, X, y) == pytest.approx(get_scorer(theirs)(model, X, y))


def by_search(values):
    """`values` maps (table, metric, seed) to a number."""
    index = [(table, "svm", metric, seed) for table, metric, seed in values]
    return pd.Series(values.values(), pd.MultiIndex.from_tuples(index, names=regret.SEARCH))


def test_regret_is_measured_from_the_best_in_units_of_the_median():
    pools = [("a", 0, [0.5, 0.7, 0.8]), ("a", 1, [0.2, 0.6, 0.9]), ("b", 0, [-90, -30, -20])]
    sticks = regret.yardsticks(
        {"table": table, "learner": "svm", "seed": seed, "scores": {"m": {"test": test}}}
        for table, seed, test in pools
    )
    test = by_search(
        {("a", "m", 0): 0.7, ("a", "m", 1): 0.95, ("a", "m", 2): 0.4, ("b", "m", 0): -25}
    )
    # The unit of a is the mean of 0.1 and 0.3. Its third subsample has no best score.
    assert regret.regret(test, sticks).tolist() == pytest.approx([0.5, -0.25, 0.5])
    assert regret.in_units(test, sticks).tolist() == pytest.approx([3.5, 4.75, 2, -2.5])


def test_searches_on_one_subsample_count_once():
    gains = np.random.default_rng(0).normal(size=8)
    twice = by_search({("a", m, seed): gain for seed, gain in enumerate(gains) for m in "xy"})
    mean, margin = regret.mean_and_margin(twice)
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(expected)
    assert regret.ratio(twice.abs() / 2, twice.abs()) == pytest.approx((0.5, 0.5, 0.5))
    ratio, low, high = regret.ratio(twice + 5, twice * 0 + 5)
    assert low < ratio == pytest.approx(1 + mean / 5)
    assert high - low == pytest.approx(2 * 1.96 * gains.std() / np.sqrt(8) / 5, rel=0.15)


def test_a_table_as_openml_gives_it(table, monkeypatch):
    table = table.astype({"rooms": "category", "target": "category"})
    table.loc[:3, ["size", "rooms"]] = np.nan
    y = table.pop("target").cat.add_categories("unused")
    monkeypatch.setattr(tables, "fetch_openml", lambda **options: (table, y))
    sample = tables.subsample(tables.find(None, [0])["openml0"], 100, 0)
    assert (len(sample.X), sample.n_classes) == (200, 2)
    assert np.isfinite(sample.X).all()
