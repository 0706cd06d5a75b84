"""
From a stream to advice, through a crash
========================================

A loop reads blocks from the machine, finds the cuts, and asks a monitor about each. After every cut
it saves the stream and the monitor in one file. Here its process is killed in mid-cut, and a second
one carries on from that file. The signals are simulated.
"""

import os
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed

from sktoolwear import CutStream, ToolMonitor, make_wear_tracker_pipeline
from sktoolwear.datasets import make_milling
from sktoolwear.io import load_model, save_model, split_cuts
from sktoolwear.plotting import plot_wear_track

BLOCK, LIMIT, TOOL = 1000, 0.17, "T5"
# Four tools to learn from. The fifth has a loose cable for three cuts.
faults = {range(114, 117): ("dead", "force_x")}
cuts = make_milling(n_tools=5, n_cuts=25, duration=1.0, faults=faults, random_state=0)
known = cuts.groups < 4
machine = np.hstack(cuts.data[~known])


def watch(path: Path, killed_at: float = np.inf) -> None:
    """Follow the machine from wherever the saved state ends."""
    state = load_model(path)
    stream, monitor = state["stream"], state["monitor"]
    for start in range(stream.n_samples_seen_, machine.shape[1], BLOCK):
        if start >= killed_at:
            os._exit(1)
        ended = stream.feed(machine[:, start : start + BLOCK])
        for cut in ended:
            state["age"] += 1
            row = monitor.update(cut, tool=TOOL, age=state["age"])
            if row["status"] != "ok":
                print(f"Cut {state['age']}: {row['detail']}")
            if row["change"]:
                print(f"Cut {state['age']}: change the tool, worn by {row['wear']:.2f} mm")
        if ended:
            save_model(state, path)
            if row["change"]:
                return


# The model learns from cuts like those that it will get: from entry to exit.
training = cuts.frame[known].assign(signal=[split_cuts(x, cuts.fs)[0] for x in cuts.data[known]])
model = make_wear_tracker_pipeline(cuts.fs, channel_names=cuts.channel_names, random_state=0)
monitor = ToolMonitor(model.fit(training, cuts.wear[known]), LIMIT)
stream = CutStream(cuts.fs).fit(np.hstack(cuts.data[:3]))

with TemporaryDirectory() as folder:
    path = Path(folder, "machine.skops")
    save_model({"stream": stream, "monitor": monitor, "age": 0}, path)
    with suppress(BrokenExecutor):
        Parallel(n_jobs=2)([delayed(watch)(path, killed_at=10.5 * cuts.fs)])
    print(f"Killed after cut {(saved_age := load_model(path)['age'])}")
    watch(path)
    report = load_model(path)["monitor"].history(TOOL)

ax = plot_wear_track(report, report.index, LIMIT, wear=cuts.wear[~known][: len(report)])
ax.axvline(saved_age + 0.5, color="grey", linestyle=":", label="Restart")
ax.legend(loc="lower right", fontsize="small")
plt.show()
