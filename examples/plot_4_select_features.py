"""
Select features, then train a network
=====================================

With ``groups``, the genetic search keeps the features that carry over to other tools.
"""

import matplotlib.pyplot as plt
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sktoolwear import CutSegmenter, DenseClassifier, GAFeatureSelector, SignalFeatures
from sktoolwear.datasets import make_milling
from sktoolwear.plotting import plot_feature_importance, plot_genetic_search, plot_history

cuts = make_milling(duration=1.0, random_state=0)
model = Pipeline(
    [
        ("segment", CutSegmenter(cuts.fs)),
        ("features", SignalFeatures(cuts.fs, cuts.channel_names)),
        ("select", GAFeatureSelector(random_state=0)),
        ("scale", StandardScaler()),
        ("model", DenseClassifier(random_state=0)),
    ]
).set_output(transform="pandas")
model.fit(cuts.data, cuts.target, select__groups=cuts.groups)

_, axes = plt.subplots(ncols=3, figsize=(13, 4), layout="constrained")
plot_genetic_search(model["select"], ax=axes[0])
plot_feature_importance(model["select"], top=12, ax=axes[1])
plot_history(model, ax=axes[2])
plt.show()
