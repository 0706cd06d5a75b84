"""Write model files of format 2, with their answers. Run it on the code of commit 2be7eea.

    python -m tests.storage.write_format_2 FOLDER

It also records what sktoolwear's own steps answer in the files of format 1.
"""

import json
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import uniform_filter1d
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut

import sktoolwear as sk
from sktoolwear.nn import VGG16
from tests.storage import write_format_1
from tests.storage.frozen import own_answers

FS, CHANNELS, N_TRAINING, LIMIT = 4000, ["force", "vibration"], 48, 0.15
N_MONITORED = 6
SEEDED = {"random_state": 0}
# A class is recorded where it leads by this much, so that no tolerated change can turn it.
CLEAR_LEAD = 0.3


def simulate():
    """Return four tools to train on and one to answer for."""
    cuts = sk.datasets.make_milling(5, 12, fs=FS, duration=2.0, **SEEDED)
    signals = list(np.array(cuts.data[:, [0, 3]]))
    frame = cuts.frame.assign(signal=signals, rpm=10_400, coolant=["dry", "wet"] * 30)
    frame["reading"] = np.where(frame.index == N_TRAINING + 3, cuts.wear, np.nan)
    return cuts, frame


CUTS, FRAME = simulate()
KNOWN, NEW = FRAME[:N_TRAINING], FRAME[N_TRAINING:]


def inputs(name, frame):
    """Return what the model of that name takes."""
    if name != "table_tracker":
        return frame
    spreads = np.std(np.stack(frame["signal"]), axis=2)
    return frame[["tool", "age"]].join(pd.DataFrame(spreads, frame.index, CHANNELS))


def recordings():
    """Return for each stream a signal to fit it to, and one to feed it."""
    signals = np.stack(NEW["signal"][:8])
    # A spindle's power: the level follows the force, and the noise is the same in air.
    load = uniform_filter1d(np.abs(signals[:, :1]), FS // 20)
    load = np.minimum(1, load / np.median(load, axis=2, keepdims=True))
    power = np.float32(2 + load + np.random.RandomState(0).normal(0, 0.05, load.shape))
    return {
        name: (np.hstack(cuts[:3]), np.hstack(cuts[3:]))
        for name, cuts in {"milling_stream": signals, "power_stream": power}.items()
    }


def rest_of(stream, signal):
    """Feed a stream from where it stopped, and return the cuts with their bounds."""
    found = []
    for block in np.array_split(signal[:, stream.n_samples_seen_ :], 50, axis=1):
        found += zip(stream.feed(block), stream.bounds_.tolist(), strict=True)
    return [*found, *zip(stream.flush(), stream.bounds_.tolist(), strict=True)]


@cache
def vgg_weights():
    """Return random weights in place of VGG16's 59 MB. RandomState's numbers never change."""
    random, weights = np.random.RandomState(0), {}
    for key, value in VGG16().state_dict().items():
        bound = np.sqrt(6 / value[0].numel()) if value.ndim > 1 else 0
        weights[key] = np.float32(random.uniform(-bound, bound, tuple(value.shape)))
    return weights


def recipes(weights):
    spindle = {"rpm": "rpm", "n_teeth": 3}
    difference = sk.CutSegmenter(FS, 1.0, "difference", [0], **spindle)
    svm = sk.make_svm_pipeline(FS, channel_names=CHANNELS, **SEEDED)
    forest = sk.make_random_forest_pipeline(FS, **spindle, **SEEDED)
    resnet = {"model__module__width": 4}
    return {
        "svm": svm,
        "svm_wear": sk.make_svm_pipeline(FS, task="wear").set_params(segment=difference),
        "forest": forest.set_params(model__n_estimators=40),
        "search": GridSearchCV(clone(svm), {"model__C": [1, 10]}, cv=LeaveOneGroupOut()),
        "hi_mdtcn": sk.make_hi_mdtcn_pipeline(FS, **SEEDED).set_params(
            force=sk.ButterworthFilter(FS, 1600, channels=[0]), model__module__width=4
        ),
        "resnet": sk.make_resnet_pipeline(FS, **SEEDED).set_params(**resnet),
        "resnet_wear": sk.make_resnet_pipeline(FS, task="wear", rpm="rpm", **SEEDED).set_params(
            segment=sk.CutSegmenter(FS, None, "trim"), clip=sk.OutlierClipper(), **resnet
        ),
        "vgg": sk.make_vgg_bilstm_ga_pipeline(FS, weights=weights, **SEEDED).set_params(
            # On random weights, a shift by a few samples turns a class, so the bounds are fixed.
            segment=sk.CutSegmenter(FS, None, "trim"),
            scalogram__n_scales=32,
            scalogram__n_columns=64,
            bilstm__module__hidden_size=2,
            bilstm__max_epochs=60,
        ),
    }


def trackers():
    wear = CUTS.wear[:N_TRAINING]
    # Lives of unequal length, or the age alone would tell the share.
    lives = KNOWN[wear < LIMIT]
    is_last = ~lives.duplicated("tool", keep="last")
    columns = {"conditions": ["coolant"], "measured": "reading"}
    return {
        "wear_tracker": sk.make_wear_tracker_pipeline(FS, **columns, **SEEDED).fit(KNOWN, wear),
        "life_tracker": sk.make_life_tracker_pipeline(FS, **SEEDED).fit(lives, is_last),
        "table_tracker": sk.WearTracker(**SEEDED).fit(inputs("table_tracker", KNOWN), wear),
    }


def report_of(name, tracker):
    return sk.wear_report(tracker, inputs(name, NEW), 1 if name == "life_tracker" else LIMIT)


def recipe_answers(model):
    steps = getattr(model, "best_estimator_", model)
    status = steps["inspect"].inspect(steps[:1].transform(NEW))["status"]
    sound = NEW[status == "ok"]
    if not hasattr(model, "predict_proba"):
        return {"rows": sound.index.tolist(), "wear": model.predict(sound).tolist()}
    clear = sound[np.diff(np.sort(model.predict_proba(sound)))[:, -1] > CLEAR_LEAD]
    return {
        "rows": clear.index.tolist(),
        "classes": model.predict(clear).tolist(),
        "probabilities": model.predict_proba(clear).tolist(),
    }


def write_json(path, answers):
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: float(f"{float(text):.6g}"))
    path.write_text(json.dumps(rounded) + "\n")


def main(folder):
    answers = {"recipes": {}, "own_steps": {}, "trackers": {}, "streams": {}}

    def store(name, model):
        sk.io.save_model(model, path := Path(folder, f"{name}.skops"))
        assert sk.io.read_model_info(path).format_version == 2
        return path

    with TemporaryDirectory() as scratch:
        weights = Path(scratch, "vgg16.pth")
        torch.save({key: torch.tensor(value) for key, value in vgg_weights().items()}, weights)
        for name, model in recipes(str(weights)).items():
            y = CUTS.wear if "wear" in name else CUTS.target
            groups = {"groups": KNOWN["tool"]} if name == "search" else {}
            answers["recipes"][name] = recipe_answers(model.fit(KNOWN, y[:N_TRAINING], **groups))
            if name == "vgg":
                model["vgg"].set_params(weights=weights.name).weights_ = {}
            path = store(name, model)
            if name in ("svm", "svm_wear", "forest", "search"):
                answers["own_steps"][name] = own_answers(path, NEW[1::4])

    for name, model in trackers().items():
        store(name, model)
        report = report_of(name, model)
        assert (report["status"] == "ok").all(), report
        answers["trackers"][name] = report[["wear", "lower", "upper"]].to_dict("list")
        if name == "wear_tracker":
            monitor = sk.ToolMonitor(model, LIMIT)
            for cut in NEW[:N_MONITORED].to_dict("records"):
                monitor.update(**cut)
            store("monitor", monitor)

    inspector = sk.CutInspector(FS, "rpm", 3, channel_names=CHANNELS).fit(KNOWN)
    assert (inspector.inspect(NEW)["status"] == "ok").all()
    store("inspector", inspector)

    for name, (training, signal) in recordings().items():
        stream = sk.CutStream(FS).fit(training)
        # It stops in the middle of the second cut, and of a frame.
        assert len(stream.feed(signal[:, : 3 * FS + 7])) == 1
        store(name, stream)
        answers["streams"][name] = [bounds for _, bounds in rest_of(stream, signal)]
    write_json(Path(folder, "answers.json"), answers)

    first = Path(__file__).with_name("format-1")
    new = write_format_1.cuts_and_frame()[1][write_format_1.N_TRAINING :]
    names = ["svm", "forest", "search", "random_search", "calibrated", "voting"]
    own = {name: own_answers(first / f"{name}.skops", new[1::4]) for name in names}
    write_json(first / "own_steps.json", own)


if __name__ == "__main__":
    main(*sys.argv[1:])
