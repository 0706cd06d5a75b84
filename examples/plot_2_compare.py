"""
Compare models on unseen tools
==============================

Each tool is held out in turn. The grey baselines use no sensor: a model is worth its sensors only
where it beats them.
"""

import matplotlib.pyplot as plt

from sktoolwear import make_hi_mdtcn_pipeline, make_random_forest_pipeline, make_svm_pipeline
from sktoolwear.datasets import make_milling
from sktoolwear.evaluation import compare, stage_report
from sktoolwear.plotting import plot_comparison, plot_wear_curve

cuts = make_milling(n_tools=3, n_cuts=24, duration=1.0, random_state=0)
models = {
    "Hi-MDTCN": make_hi_mdtcn_pipeline(cuts.fs, random_state=0),
    "SVM": make_svm_pipeline(cuts.fs),
    "random forest": make_random_forest_pipeline(cuts.fs, random_state=0),
}
result = compare(models, cuts.frame, cuts.target, cuts.groups)
print(stage_report(cuts.target, result.predictions["SVM"]).round(2))

_, (left, right) = plt.subplots(ncols=2, figsize=(11, 4), layout="constrained")
plot_comparison(result, ax=left)
tool = cuts.groups == 0
predicted = result.predictions["SVM"][tool]
plot_wear_curve(cuts.frame["age"][tool], cuts.wear[tool], cuts.target[tool], predicted, ax=right)
plt.show()
