"""
Fine-tune a recipe to a new speed
=================================

A recipe has learnt wear on one job, and the next runs at a lower speed and a higher feed. The
forces rise, and the recipe takes that for wear. With four measured cuts from the new job's first
tool, :class:`~sktoolwear.FineTuned` goes on from what the network knows. Compare it with a
model trained on those cuts alone, which with other seeds is sometimes the better one.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone

from sktoolwear import FineTuned, make_hi_mdtcn_pipeline
from sktoolwear.datasets import make_milling

jobs = {"rpm": [10_400, 10_400, 7_000, 7_000], "feed": [0.05, 0.05, 0.08, 0.08]}
cuts = make_milling(n_tools=4, n_cuts=19, duration=0.5, conditions=jobs, random_state=0)
X = cuts.frame
wear = cuts.wear
old = cuts.groups < 2
few = np.flatnonzero(cuts.groups == 2)[::6]
unseen = cuts.groups == 3

recipe = make_hi_mdtcn_pipeline(cuts.fs, task="wear", random_state=0)
# The inspector is not fine-tuned, and would call every cut of the new job doubtful.
recipe.set_params(inspect="passthrough", model__max_epochs=40).fit(X[old], wear[old])

models = {
    "unchanged": recipe,
    "the four cuts alone": clone(recipe).fit(X.iloc[few], wear[few]),
    "fine-tuned": FineTuned(recipe, random_state=0).fit(X.iloc[few], wear[few]),
}

_, ax = plt.subplots()
ax.plot(X["age"][unseen], wear[unseen], "k", label="true wear")
for name, model in models.items():
    estimate = model.predict(X[unseen])
    error = 1000 * np.abs(estimate - wear[unseen]).mean()
    ax.plot(X["age"][unseen], estimate, ".--", label=f"{name}: off by {error:.0f} µm")
ax.set(xlabel="Cut", ylabel="Wear (mm)", title="The new job's second tool")
ax.locator_params(axis="x", integer=True)
ax.legend()
plt.show()
