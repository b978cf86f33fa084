"""Draw a search that overfits a fixed split, beside one on reshuffled splits.

python -m benchmarks.motivation
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import optuna
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import trial_splits

N_ROWS, N_TEST, BLOCK = 300, 3000, 10
ARMS = {"Fixed split": False, "Reshuffled split": True}


def search(seed, reshuffle, n_trials):
    """Return each trial's accuracy on its validation rows, and the same model's on test rows."""
    X, y = make_classification(N_ROWS + N_TEST, 20, n_informative=6, flip_y=0.1, random_state=seed)
    (X, X_test), (y, y_test), scores = np.split(X, [N_ROWS]), np.split(y, [N_ROWS]), []

    def objective(trial):
        [(train, validation)] = trial_splits(trial, X, y, reshuffle=reshuffle, seed=seed)
        model = DecisionTreeClassifier(
            max_depth=trial.suggest_int("max_depth", 1, 12),
            min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 40, log=True),
            max_features=trial.suggest_float("max_features", 0.1, 1),
            random_state=0,
        ).fit(X[train], y[train])
        score = np.mean(model.predict(X[validation]) == y[validation])
        scores.append((score, np.mean(model.predict(X_test) == y_test)))
        return score

    sampler = optuna.samplers.TPESampler(seed=seed)
    optuna.create_study(direction="maximize", sampler=sampler).optimize(objective, n_trials)
    return scores


def mean_and_error(values):
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))


def draw(results, path):
    figure, axes = plt.subplots(1, 2, figsize=(7, 2.7), sharey=True, layout="constrained")
    for axis, (arm, blocks) in zip(axes, results.items(), strict=True):
        trials = BLOCK * np.arange(1, blocks.shape[1] + 1)
        for k, (name, colour) in enumerate([("Validation", "#d55e00"), ("Test", "#0072b2")]):
            mean, error = mean_and_error(blocks[..., k])
            axis.plot(trials, mean, "o-", color=colour, label=name, markersize=3)
            axis.fill_between(trials, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
        axis.set(title=arm, xlabel="Trials")
        axis.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel(f"Accuracy of the last {BLOCK} trials")
    axes[1].legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--blocks", type=int, default=8, help=f"of {BLOCK} trials")
    parser.add_argument("--figure", default="docs/images/motivation.png")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    results = {}
    for arm, reshuffle in ARMS.items():
        scores = [search(seed, reshuffle, BLOCK * args.blocks) for seed in range(args.repeats)]
        results[arm] = np.reshape(scores, (args.repeats, args.blocks, BLOCK, 2)).mean(axis=2)
    draw(results, args.figure)
    last = {arm: blocks[:, -1] for arm, blocks in results.items()}
    last["Reshuffled less fixed"] = last["Reshuffled split"] - last["Fixed split"]
    for arm, scores in last.items():
        columns = zip(*mean_and_error(np.c_[scores, scores[:, 0] - scores[:, 1]]), strict=True)
        cells = (f"{mean:.3f} +/- {error:.3f}" for mean, error in columns)
        print("{}: validation {}, test {}, gap {}".format(arm, *cells))


if __name__ == "__main__":
    main()
