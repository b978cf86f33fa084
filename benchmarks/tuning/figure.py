"""Test scores against fits, on the searches that every drawn arm has made."""

import matplotlib.pyplot as plt

SEARCH = "5-fold random search"
PANELS = {
    "roc_auc": ("Test AUC (higher is better)", 1),
    "log_loss": ("Test log loss (lower is better)", -1),
    "squared_error": ("Test squared error (lower is better)", -1),
}


def lines(scores):
    """Of the rules for averaging the baseline's models, the best is drawn."""
    means = scores[scores[SEARCH, "winner", 500].notna()].mean()
    averages = means[SEARCH].drop("winner").unstack("fits")
    best = averages.loc[averages.mean(axis=1).idxmax()]
    yield "optuna_reshuffle's ensemble", "#0072B2", means["ours", "ensemble"]
    yield f"{SEARCH}, fold models averaged", "#D55E00", best
    yield f"{SEARCH}, refitted winner", "#666666", means[SEARCH, "winner"]


def draw(report, path):
    parts = dict(list(report.test.groupby("metric")))
    metrics = [metric for metric in PANELS if metric in parts]
    figure, panels = plt.subplots(
        1, len(metrics), figsize=(9.6, 3.3), layout="constrained", squeeze=False
    )
    for metric, axes in zip(metrics, panels.flat, strict=True):
        title, sign = PANELS[metric]
        for label, colour, line in lines(parts[metric]):
            axes.plot(sign * line.sort_index(), "o-", color=colour, label=label, markersize=4)
        axes.set(xscale="log", xlabel="Model fits")
        axes.set_title(title, fontsize=10)
        axes.set_xticks(line.index, line.index)
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    legend = axes.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    figure.savefig(path, dpi=100)
