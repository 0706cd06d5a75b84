"""
Which frequencies does a network rely on?
=========================================

Two simulated faults differ only in a faint ring at 1,500 Hz, and only one of two sensors picks it
up. The ResNet is trained again without each band of each channel, and scored on machines that it
never saw. The error rises where the evidence was.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

from sktoolwear import make_resnet_pipeline
from sktoolwear.evaluation import channel_importance
from sktoolwear.plotting import plot_channel_importance

fs, rng = 8000, np.random.default_rng(0)
is_damaged, machine = np.arange(48) % 2 == 1, np.arange(48) // 8
cuts = rng.normal(size=(48, 2, 2000))
ring = signal.lfilter(*signal.iirpeak(1500, 10, fs), rng.normal(size=(48, 2000)))
cuts[:, 0] += 2 * is_damaged[:, None] * ring

model = make_resnet_pipeline(fs, random_state=0).set_params(model__max_epochs=20)
table = channel_importance(
    model,
    cuts,
    is_damaged,
    machine,
    bands=[(100, 800), (800, 2400), (2400, 3900)],
    sensors={"spindle": [0], "table": [1]},
    cv=2,
)
print(table.round(2))
plot_channel_importance(table)
plt.show()
