"""Test AUC against fits, on the searches that every drawn arm has made."""

import matplotlib.pyplot as plt

SEARCH = "5-fold random search"


def draw(report, path):
    auc = 100 * report.test.xs("roc_auc", level="metric")
    auc = auc[auc[SEARCH, "winner", 500].notna()].mean()
    averages = auc[SEARCH].drop("winner").unstack("fits")
    lines = {
        "optuna_reshuffle, ensemble": (auc["ours", "ensemble"], "#0072B2"),
        f"{SEARCH}, fold models averaged": (
            averages.loc[averages.mean(axis=1).idxmax()],
            "#D55E00",
        ),
        f"{SEARCH}, refitted winner": (auc[SEARCH, "winner"], "#666666"),
    }
    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for label, (line, colour) in lines.items():
        axes.plot(line.sort_index(), "o-", color=colour, label=label)
    axes.set(xscale="log", xlabel="Model fits", ylabel="Mean test AUC (%)")
    axes.set_xticks(averages.columns, averages.columns)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)
