"""Set the stored results beside the paper's. Figures are points of test AUC."""

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import store
from benchmarks.paper.design import SIZES
from benchmarks.paper.searches import SPLITS
from benchmarks.small.peers import PEERS
from benchmarks.tables import HALVES

# Test AUC by size, fixed and reshuffled, read off the figures of Nagler et al. (2024).
PUBLISHED = {
    "random, holdout": [(67.08, 68.00), (69.42, 69.93), (73.51, 73.90)],
    "random, 5-fold CV": [(67.98, 68.06), (70.20, 70.21), (74.04, 74.05)],
    "random, 5-fold holdout": [(68.08, 68.15), (70.07, 70.20), (74.00, 74.06)],
    "HEBO, holdout": [(67.47, 68.07), (69.60, 70.09), (73.83, 73.99)],
    "SMAC3, holdout": [(67.18, 68.14), (69.37, 70.02), (73.70, 73.92)],
}
PAPER = pd.DataFrame(
    {
        f"{search}, {splits}": [pair[k] for pair in pairs]
        for search, pairs in PUBLISHED.items()
        for k, splits in enumerate(SPLITS)
    },
    index=SIZES,
)
CV = "random, 5-fold CV, fixed"
FIXED, RESHUFFLED = (f"random, holdout, {splits}" for splits in SPLITS)
OURS = ("our winner", "our ensemble")
EARLY = {arm: f"{arm}, early" for arm in (CV, FIXED, RESHUFFLED)}
TASK = ["learner", "n", "seed", "table"]
MARGIN = 0.3  # the paper's own reshuffled holdout lies up to 0.27 below its 5-fold CV


def balanced(rows):
    """Count an arm's seed only once all tables have it."""
    frame = pd.DataFrame(rows)
    counts = frame.groupby(["arm", "learner", "n", "seed"]).table.transform("size")
    return frame[counts == frame.table.nunique()]


def arm_scores(frame):
    """Return a row per task and a column per arm. Replicates within a task count once."""
    scores = {}
    for row in frame[frame.arm != "diagnosis"].to_dict("records"):
        task = scores.setdefault(tuple(row[name] for name in TASK), {})
        for arm, runs in row["found"].items():
            task[arm] = 100 * np.mean([run["test"] for run in runs])
            if arm in EARLY:
                task[EARLY[arm]] = 100 * np.mean([run["early"] for run in runs])
    table = pd.DataFrame(scores).T.rename_axis(TASK)
    return table.reindex(columns=[*PAPER, *OURS, *EARLY.values()])


def interval(differences):
    """Return the mean and the half-width of its 95% interval. Tasks are drawn independently.

    As in the paper, each learner and size counts alike, however many tasks it has.
    """
    values = differences.dropna()
    cells = values.groupby(["learner", "n"] if "learner" in values.index.names else lambda _: 0)
    variances = cells.sem() ** 2 + 1e-100  # two arms can choose alike on every task
    freedom = variances.sum() ** 2 / (variances**2 / (cells.size() - 1)).sum()  # Welch's
    return cells.mean().mean(), stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()) / len(cells)


def shown(differences):
    return "{:+.2f} ± {:.2f}".format(*interval(differences)) if differences.count() > 1 else ""


def verdict(differences):
    mean, width = interval(differences)
    if mean - width > -MARGIN:
        return "holds"
    return "behind" if mean + width < 0 else "too wide to say"


def beside_the_paper(scores):
    pairs = [(arm, CV, arm) for arm in (*PAPER, *OURS) if arm != CV]
    pairs += [(f"{s}, reshuffled", f"{s}, fixed", f"{s}: gain of reshuffling") for s in PUBLISHED]
    sizes = scores.index.get_level_values("n")
    line = {"search": f"{CV}: test AUC"}
    for n in SIZES:
        line |= {f"{n:,} rows": f"{scores[CV][sizes == n].groupby('learner').mean().mean():.2f}"}
        line |= {f"paper, {n:,}": f"{PAPER[CV][n]:.2f}"}
    yield line | {"tasks": ", ".join(str(scores[CV][sizes == n].count()) for n in SIZES)}
    for arm, other, name in pairs:
        short = other == CV and arm.startswith(("random, 5-fold holdout", *PEERS))
        differences, line = scores[arm] - scores[EARLY[CV] if short else other], {"search": name}
        for n in SIZES:
            paper = f"{PAPER[arm][n] - PAPER[other][n]:+.2f}" if arm in PAPER else ""
            line |= {f"{n:,} rows": shown(differences[sizes == n]), f"paper, {n:,}": paper}
        yield line | {"tasks": ", ".join(str(differences[sizes == n].count()) for n in SIZES)}


def claim(scores):
    unseen = scores[~scores.index.isin(HALVES["develop"], level="table")]
    parts = [*scores.groupby("n"), *scores.groupby("learner"), ("not developed on", unseen)]
    for name, part in [("all", scores), *parts]:
        yield {
            "tasks": f"{name} ({part[CV].count()})",
            "reshuffled minus fixed holdout": shown(part[RESHUFFLED] - part[FIXED]),
            "reshuffled holdout minus CV": shown(part[RESHUFFLED] - part[CV]),
            "claim": verdict(part[RESHUFFLED] - part[CV]),
            "our winner minus CV": shown(part["our winner"] - part[CV]),
            "our ensemble minus CV": shown(part["our ensemble"] - part[CV]),
        }


def by_length(scores):
    """The paper's searches are longer than ours, so see where more trials lead."""
    early = scores[list(EARLY.values())].set_axis(list(EARLY), axis=1)
    for name, part in {"a quarter": early, "all": scores, "change": scores - early}.items():
        yield {
            "trials": name,
            "fixed holdout minus CV": shown(part[FIXED] - part[CV]),
            "reshuffled holdout minus CV": shown(part[RESHUFFLED] - part[CV]),
            "reshuffled minus fixed holdout": shown(part[RESHUFFLED] - part[FIXED]),
        }


def noise_share(arms, splits):
    """Measure it from each configuration's scores on different folds."""
    fixed, fresh = (np.array([run["scores"] for run in arms[arm]]) for arm in (FIXED, RESHUFFLED))
    if splits == "fixed":  # the fold's difficulty is the same for every trial
        fixed -= fixed.mean(axis=1, keepdims=True)
        return min(fixed.var(axis=0, ddof=1).mean() / fixed.var(), 1.0)
    noise = np.mean((fixed[:, None] - fresh) ** 2) / 2
    return min(noise / np.concatenate([fixed, fresh]).var(), 1.0)


def diagnosis_check(frame, scores):
    """Did the remedy pay more where it was advised? Both remedies are measured on every task."""
    arms = frame.set_index(["arm", *TASK]).found
    remedies = {"fixed": (RESHUFFLED, FIXED), "reshuffled": (CV, RESHUFFLED)}
    for splits, (remedy, search) in remedies.items():
        found = pd.DataFrame(
            d[splits]
            | {"measured": noise_share(arms["partitions"][task], splits)}
            | {"gain": scores[remedy][task] - scores[search][task]}
            | {"going on": scores[search][task] - scores[EARLY[search]][task]}
            for task, d in arms["diagnosis"].items()
            if d
        )
        for advice, part in found.groupby("advice"):
            yield {
                "holdout": splits,
                "advice": advice,
                "tasks": len(part),
                "share, diagnosed": f"{part.noise_share.median():.2f}",
                "share, measured": f"{part.measured.median():.2f}",
                "measured share is 25% or more": (part.measured >= 0.25).sum(),
                "gain of the remedy": shown(part.gain),
                "gain of going on": shown(part["going on"]),
            }


def report(rows):
    if "partitions" not in set((frame := balanced(rows)).arm):
        raise SystemExit("The report needs the arm partitions on one seed of all tables.")
    scores = arm_scores(frame)
    print(f"Other searches minus '{CV}':\n")
    store.print_table(beside_the_paper(scores))
    store.print_table(claim(scores))
    store.print_table(by_length(scores))
    if any(frame.found[frame.arm == "diagnosis"]):
        store.print_table(diagnosis_check(frame, scores))
    print(frame.pivot_table("seed", ["learner", "n"], "arm", "nunique", fill_value=0), end="\n\n")
    print(frame.groupby("arm").agg(fits=("fits", "sum"), cpu_seconds=("cpu", "sum")).round())
