"""
Dead sensors and broken tools
=============================

A shop with no labels can already find the cuts that are not to be trusted. With wear readings, the
tracker goes on through a dead sensor, and advises the change at a breakage. The cuts are simulated.
"""

import matplotlib.pyplot as plt

from sktoolwear import CutInspector, make_wear_tracker_pipeline, wear_report
from sktoolwear.datasets import make_milling
from sktoolwear.plotting import plot_wear_track

# Six tools of 25 cuts. Tool 4 loses a sensor in mid-life, and tool 5 breaks.
faults = {
    103: ("spiked", "vibration_z"),
    107: "no cut",
    range(115, 125): ("dead", "force_x"),
    139: "breakage",
}
cuts = make_milling(n_tools=6, n_cuts=25, duration=1.0, faults=faults, random_state=0)
known, limit = cuts.groups < 4, 0.17
figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")

# Without labels
inspector = CutInspector(cuts.fs, cuts.rpm, cuts.n_teeth).fit(cuts.frame[known])
new = cuts.frame[cuts.groups == 4]
found = inspector.inspect(new).assign(age=new["age"], score=inspector.score_samples(new))
print(found.query("status != 'ok'").drop_duplicates("detail")[["age", "status", "detail"]])
for status, rows in found.groupby("status", sort=False):
    axes[0].plot(rows["age"], -rows["score"], "o", label=status.capitalize())
axes[0].axhline(-inspector.offset_, color="C3", linewidth=1, label="Threshold")
axes[0].set(xlabel="Tool age (cuts)", ylabel="Distance from the usual cuts", yscale="log")
axes[0].set_title("No labels")
axes[0].legend(fontsize="x-small")

# With wear readings
model = make_wear_tracker_pipeline(cuts.fs, channel_names=cuts.channel_names, random_state=0)
model.fit(cuts.frame[known], cuts.wear[known])
for ax, tool, title in zip(axes[1:], [4, 5], ["A sensor dies", "A tool breaks"], strict=True):
    own = cuts.groups == tool
    report = wear_report(model, cuts.frame[own], limit)
    print(report.query("status != 'ok'").drop_duplicates("detail")[["change", "status", "detail"]])
    plot_wear_track(report, cuts.frame["age"][own], limit, wear=cuts.wear[own], ax=ax)
    ax.set_title(title)
    ax.legend(loc="upper left", fontsize="x-small")
plt.show()
