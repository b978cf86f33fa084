"""Tables of the timed benchmark. Scores are in hundredths of the metric; higher is better."""

import math

import pandas as pd

from benchmarks import store
from benchmarks.timed.arms import ARMS


def at_equal_time(runs, seconds):
    """Each arm minus FLAML, on the seeds that both have."""
    runs = runs[runs.seconds == seconds]
    scores = runs.pivot_table("test", ["table", "seed"], "arm")
    gains = scores.sub(scores["FLAML"], axis=0).groupby("table").mean()
    others = [arm for arm in ARMS if arm in gains and arm != "FLAML"]
    flaml = scores["FLAML"].groupby("table").mean()
    for table, row in gains.iterrows():
        cells = {arm: f"{row[arm]:+.2f}" for arm in others}
        yield {f"{seconds} s": table, "FLAML": f"{flaml[table]:.2f}", **cells}
    wall = runs.groupby("arm").wall
    for name, cell in {
        "mean gain": lambda arm: f"{gains[arm].mean():+.2f}",
        "tables ahead": lambda arm: f"{(gains[arm] > 0).sum()} of {gains[arm].count()}",
    }.items():
        yield {f"{seconds} s": name, "FLAML": "", **{arm: cell(arm) for arm in others}}
    for name, cell in {
        "seconds, median": lambda arm: f"{wall.median()[arm]:.1f}",
        "seconds, most": lambda arm: f"{wall.max()[arm]:.1f}",
        "seeds": lambda arm: runs[runs.arm == arm].seed.nunique(),
    }.items():
        yield {f"{seconds} s": name, **{arm: cell(arm) for arm in ("FLAML", *others)}}


def time_to_reach(runs):
    """Return for each table the least budget whose ensemble matches FLAML's 60 seconds."""
    goal = runs[(runs.arm == "FLAML") & (runs.seconds == 60)].set_index(["table", "seed"]).test
    ours = runs[runs.arm == "ensemble"].join(goal.rename("goal"), on=["table", "seed"]).dropna()
    lead = (ours.test - ours.goal).groupby([ours.table, ours.seconds]).mean().unstack()
    return lead.apply(lambda row: min(row.index[row >= 0], default=math.inf), axis=1), lead


def report(rows):
    runs = pd.DataFrame(rows)
    runs["test"] *= 100
    budgets = sorted(set(runs.seconds[runs.arm == "FLAML"]))
    if not budgets:
        raise SystemExit("Every table compares with FLAML, so run that arm first.")
    for seconds in budgets:
        store.print_table(at_equal_time(runs, seconds))
    if 60 not in budgets or "ensemble" not in set(runs.arm):
        return
    needed, lead = time_to_reach(runs)
    store.print_table(
        {"ensemble minus FLAML at 60 s": table}
        | {f"{seconds} s": f"{gap:+.2f}" for seconds, gap in row.items()}
        for table, row in lead.iterrows()
    )
    print(f"Median budget that reaches FLAML's 60-second score: {needed.median():g} s")
