"""
From a folder and a spreadsheet to a deployed model
===================================================

The script first writes what an engineer would have: a folder of CSV files for each tool, and a
workbook of wear readings.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from sktoolwear import make_svm_pipeline
from sktoolwear.datasets import load_folder, make_milling
from sktoolwear.io import save_model
from sktoolwear.plotting import plot_spectra

workspace = tempfile.TemporaryDirectory()
root = Path(workspace.name)
simulated = make_milling(n_tools=3, n_cuts=8, duration=0.5, random_state=0)
names = [f"tool {row.tool}/{row.age:02.0f}.csv" for row in simulated.frame.itertuples()]
for name, signal in zip(names, simulated.data, strict=True):
    path = root / ("new" if name.startswith("tool 2") else "trials") / name
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(signal[:3].T, columns=["Fx", "Fy", "Fz"])
    table.set_axis(table.index / simulated.fs).to_csv(path, index_label="Time [s]")
readings = {"File": names, "Tool": simulated.groups, "VB (µm)": 1000 * simulated.wear}
pd.DataFrame(readings)[:16].to_excel(root / "wear.xlsx", index=False)

# %%
# Three lines lead to a fitted Pipeline, and one more to a file. These tools are changed early, so
# they get their own stages in place of the default 0.1 and 0.3 mm.

cuts = load_folder(root / "trials", root / "wear.xlsx", thresholds=(0.085, 0.13))
model = make_svm_pipeline(cuts.fs)
model.fit(cuts.data, cuts.target)
save_model(model, root / "model.skops", fs=cuts.fs, channel_names=cuts.channel_names)

plot_spectra(cuts.data, cuts.target, cuts.fs)
plt.show()

# %%
# Another process, which knows only the two files, judges a new tool's last cut.

deployed = """
from sktoolwear.io import load_model, read_model_info, read_signal

model, info = load_model("model.skops"), read_model_info("model.skops")
cut = read_signal("new/tool 2/08.csv", channels=info.channel_names, fs=info.fs)
print("wear stage:", model.predict([cut.signal])[0])
"""
print(subprocess.check_output([sys.executable, "-c", deployed], cwd=root, text=True))
workspace.cleanup()
