"""Write model files of format 1, with their answers. Run it on the code of commit ce59808.

    python write_format_1.py FOLDER [VGG16 WEIGHTS]

With weights it writes the VGG16 recipe alone, which is too large to commit.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.stats import loguniform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, RandomizedSearchCV
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit

import sktoolwear as sk

FS, CHANNELS, N_TRAINING, LIMIT = 4000, ["force", "vibration"], 36, 0.15
N_MONITORED = 6


def cuts_and_frame():
    """Return three tools to train on and one to answer for."""
    cuts = sk.datasets.make_milling(4, 12, fs=FS, duration=1.0, random_state=0)
    cuts.data = np.array(cuts.data[:, [0, 3]])
    frame = cuts.frame.assign(signal=list(cuts.data), coolant=["dry", "wet"] * 24, reading=np.nan)
    frame.loc[N_TRAINING + 3, "reading"] = cuts.wear[N_TRAINING + 3]
    return cuts, frame


def classifiers(weights):
    seeded, svm = {"random_state": 0}, sk.make_svm_pipeline(FS, channel_names=CHANNELS)
    if weights:
        vgg = sk.make_vgg_bilstm_ga_pipeline(FS, weights=weights, **seeded)
        return {"vgg": vgg.set_params(scalogram__n_scales=32, bilstm__module__hidden_size=8)}
    forest = sk.make_random_forest_pipeline(FS, rpm=10_400, n_teeth=3, **seeded)
    scorer = sk.evaluation.severe_recall_scorer
    return {
        "svm": svm,
        "forest": forest.set_params(model__n_estimators=8),
        "hi_mdtcn": sk.make_hi_mdtcn_pipeline(FS, **seeded).set_params(
            model__module__width=4,
            model__train_split=ValidSplit(4),
            model__callbacks=[EarlyStopping()],
        ),
        "resnet": sk.make_resnet_pipeline(FS, **seeded).set_params(
            clip=sk.OutlierClipper(), model__module__width=4
        ),
        "search": GridSearchCV(svm, {"model__C": [1, 10]}, cv=LeaveOneGroupOut(), scoring=scorer),
        "random_search": RandomizedSearchCV(
            svm, {"model__C": loguniform(1, 100)}, n_iter=2, cv=LeaveOneGroupOut(), **seeded
        ),
        "calibrated": CalibratedClassifierCV(svm, cv=2),
        "voting": VotingClassifier([("svm", svm), ("forest", forest)]),
    }


def main(folder, weights=None):
    cuts, frame = cuts_and_frame()
    known, new, answers = slice(N_TRAINING), slice(N_TRAINING, None), {}

    def store(name, model):
        sk.io.save_model(model, Path(folder, f"{name}.skops"), fs=FS, channel_names=CHANNELS)
        assert sk.io.read_model_info(Path(folder, f"{name}.skops")).format_version == 1

    for name, model in classifiers(weights).items():
        groups = {"groups": cuts.groups[known]} if "search" in name else {}
        store(name, model.fit(cuts.data[known], cuts.target[known], **groups))
        answers[name] = {
            method: getattr(model, method)(cuts.data[new]).tolist()
            for method in ("predict", "predict_proba", "decision_function")
            if hasattr(model, method)
        }
    if not weights:
        tracker = sk.make_wear_tracker_pipeline(
            FS, conditions=["coolant"], measured="reading", random_state=0
        )
        store("tracker", tracker.fit(frame[known], cuts.wear[known]))
        grid = {"segment__signal__channels": [[0], [0, 1]]}
        search = GridSearchCV(tracker, grid, cv=LeaveOneGroupOut())
        search.fit(frame[known], cuts.wear[known], groups=cuts.groups[known])
        store("tracker_search", search)
        for name, model in {"tracker": tracker, "tracker_search": search}.items():
            answers[name] = sk.wear_report(model, frame[new], LIMIT).to_dict("list")
        monitor = sk.ToolMonitor(tracker, LIMIT)
        for cut in frame[new][:N_MONITORED].to_dict("records"):
            monitor.update(**cut)
        store("monitor", monitor)
    Path(folder, "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
