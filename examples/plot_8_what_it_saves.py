"""
What it saves, how sure that is, and which sensors can be left off
==================================================================

A production manager's three questions, answered on tools that the model never saw. It uses NASA's
milling runs (A. Agogino and K. Goebel, BEST lab, UC Berkeley) if ``SKTOOLWEAR_DATA`` names a folder
with ``nasa-milling/mill.mat``, and otherwise the simulator, whose figures prove nothing.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt

from sktoolwear import make_wear_tracker_pipeline
from sktoolwear.datasets import load_nasa_milling, make_milling
from sktoolwear.evaluation import backtest, channel_importance
from sktoolwear.plotting import plot_channel_importance

folder = Path(os.environ.get("SKTOOLWEAR_DATA", "")) / "nasa-milling"
if (folder / "mill.mat").exists():
    cuts = load_nasa_milling(folder, channels=[0, 1, 2, 3, 4])
    conditions, limit = ["DOC", "feed", "material"], 0.45
    sensors = {"spindle current": [0, 1], "vibration": [2, 3], "acoustic emission": [4]}
else:
    cuts = make_milling(n_tools=8, n_cuts=20, duration=0.6, random_state=0)
    conditions, limit = None, 0.15
    sensors = {"force": [0, 1, 2], "vibration": [3, 4, 5], "acoustic emission": [6]}
model = make_wear_tracker_pipeline(cuts.fs, conditions=conditions, random_state=0)

# %%
# What does it save?
# ------------------
# A tool costs the share of its life that is thrown away, plus one whole life if it cuts past the
# limit. The clock is the same tracker without sensors.

result = backtest(model, cuts.frame, cuts.wear, limit, overrun_cost=1)
print(result.summary.round(3))

parts = result.summary[["unused_life", "overrun_share"]]
parts.columns = ["Life left unused", "Cutting past the limit"]
_, ax = plt.subplots(figsize=(6.4, 2.6), layout="constrained")
parts[::-1].plot.barh(stacked=True, xlabel="Cost for each tool (tool lives)", ax=ax)

# %%
# How sure is that?
# -----------------
# Other tools would have given another figure. Each dot is one tool, and the line is the 95%
# interval of the mean, from resampling them. Where it includes zero, no saving is proven.

costs = result.tools["cost"].unstack("policy")
_, ax = plt.subplots(figsize=(6.4, 2.6), layout="constrained")
for row, (name, found) in enumerate(result.savings.iterrows()):
    saving, low, high = found[["saving", "saving_low", "saving_high"]]
    print(f"Over the {name}, it saves {saving:.2f} lives a tool ({low:.2f} to {high:.2f}).")
    heights = [row + 0.1 + 0.25 * tool / len(costs) for tool in range(len(costs))]
    ax.plot(costs[name] - costs["model"], heights, ".", color="0.5")
    ax.plot([low, saving, high], [row] * 3, "o-", color="C0", markevery=[1])
ax.axvline(0, color="black", linewidth=0.8)
ax.set_yticks([0, 1], [f"over the {name}" for name in result.savings.index])
ax.set(xlabel="Saving for each tool (tool lives)", ylim=(1.6, -0.4))

# %%
# Which sensors can be left off?
# ------------------------------
# The model is trained again without each sensor. One can go if even the top of its interval is a
# loss that you accept. Remove one at a time: another may have been standing in for it.

table = channel_importance(model, cuts.frame, cuts.wear, cuts.groups, sensors=sensors, cv=4)
for row in table.itertuples():
    print(
        f"Without {row.channel}, the wear error changes by {1000 * row.importance:+.1f} µm "
        f"({1000 * row.importance_low:+.1f} to {1000 * row.importance_high:+.1f})."
    )
_, ax = plt.subplots(figsize=(6.4, 2.6), layout="constrained")
plot_channel_importance(table, ax=ax).set_xlabel("Rise in the wear error without it (mm)")
plt.show()
