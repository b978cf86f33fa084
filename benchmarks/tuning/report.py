"""Tables and the figure of the tuning benchmark. Differences are paired, with 95% intervals."""

import pandas as pd

from benchmarks import store
from benchmarks.small import regret
from benchmarks.small.regret import SEARCH
from benchmarks.tuning.arms import FITS, SIZES

ARM = ["search", "model", "fits"]
OURS = ("ours", "ensemble", FITS)
WINNER = ("ours", "winner", 2 * FITS)
LARGE = ("5-fold random search", "winner", 10 * FITS)
# A point is a hundredth of AUC, of a nat, or of the target's variance.
METRICS = {"roc_auc": "AUC", "log_loss": "log loss", "squared_error": "squared error"}


class Report:
    def __init__(self, rows):
        results = pd.DataFrame(row for row in rows if row["arm"] != "yardstick")
        self.results = results.drop_duplicates([*SEARCH, *ARM]).set_index(SEARCH)
        self.test = self.results.pivot_table("test", SEARCH, ARM)
        sticks = regret.yardsticks(rows)
        self.sticks = sticks[sticks.index.isin(self.test.index)]

    def gain(self, arm, other):
        return (self.test[arm] - self.test[other]).dropna()

    def lead(self, arm, other, metric=None):
        """Return by how much `arm` is better: in points of a metric, or overall in regret."""
        gain = self.gain(arm, other)
        values = 100 * of(gain, metric) if metric else regret.in_units(gain, self.sticks)
        return regret.mean_and_margin(values)

    def row(self, arm, others):
        """Compare with one arm, or in each column with the strongest of several."""
        row = {"searches": min(len(self.gain(arm, other)) for other in others)}
        for metric, name in (*METRICS.items(), (None, "regret saved")):
            row[name] = shown(*min(self.lead(arm, other, metric) for other in others))
        return row

    def averages(self, fits, search=None):
        """Return the baselines' averages of their own fold models."""
        arms = [a for a in self.test if a[0] != "ours" and a[1] != "winner" and a[2] == fits]
        return [arm for arm in arms if search in (None, arm[0])]

    def rivals(self):
        for fits in (FITS, 10 * FITS):
            for search in dict.fromkeys(arm[0] for arm in self.averages(fits)):
                for name, others in (
                    ("refitted winner", [(search, "winner", fits)]),
                    ("own fold models", self.averages(fits, search)),
                ):
                    arm = {"against": search, "handing back": name, "fits": fits}
                    yield arm | self.row(OURS, others)

    def ablations(self):
        others = [("ours", "top 40%", FITS), WINNER, *(("ours", f"size {n}", FITS) for n in SIZES)]
        others += [arm for arm in self.test if arm[:2] == OURS[:2] and arm != OURS]
        for arm in (OURS, *others):
            members = f"{self.of_arm(arm).members.mean():.0f}".replace("nan", "")
            row = {"ours": arm[1], "fits": arm[2], "distinct models": members}
            yield row | self.row(arm, [OURS])

    def ratios(self):
        ours, single, theirs = (
            regret.regret(self.test[arm], self.sticks) for arm in (OURS, WINNER, LARGE)
        )
        parts = [("all", theirs), *theirs.groupby("metric"), *theirs.groupby("learner")]
        for name, part in parts:
            row = {"tasks": METRICS.get(name, name), "its regret": f"{part.mean():.2f}"}
            for column, own in (("ensemble / it", ours), ("single winner / it", single)):
                row[column] = "{:.2f} ({:.2f} to {:.2f})".format(*regret.ratio(own, part))
            yield row

    def honesty(self):
        for arm in (OURS, WINNER):
            for metric, part in self.of_arm(arm).groupby("metric"):
                miss = part.reported - part.test
                yield {
                    "result": arm[1],
                    "metric": METRICS[metric],
                    "reported minus test": shown(*regret.mean_and_margin(100 * miss)),
                    "mean standard error": f"{100 * part.std_error.mean():.1f}",
                    "covered": f"{(miss.abs() <= 1.96 * part.std_error).sum()} of {len(part)}",
                }

    def of_arm(self, arm):
        return self.results[(self.results[ARM] == pd.Series(arm, ARM)).all(axis=1)]


def of(values, metric):
    return values[values.index.get_level_values("metric") == metric]


def shown(mean, margin):
    return f"{mean:+.2f} ± {margin:.2f}".replace(" ± nan", "").replace("+nan", "")


def report(rows, figure=None):
    if missing := {"ensemble", "yardstick", "variants", "random-long"} - {r["arm"] for r in rows}:
        raise SystemExit(f"The report needs the arms {sorted(missing)}.")
    found = Report(rows)
    for title, table in (
        ("The ensemble's lead", found.rivals()),
        ("Regret against the refitted winner of 500-fit random search", found.ratios()),
        ("Lead over the default ensemble", found.ablations()),
        ("The reported score", found.honesty()),
    ):
        print(title, end="\n\n")
        store.print_table(table)
    if figure:
        from benchmarks.tuning.figure import draw

        draw(found, figure)
