"""Compare three recipes on unseen tools: simulated ones, or those in NASA's mill.mat if given."""

import sys
import time
import warnings

import sktoolwear as sk
from sktoolwear.datasets import load_nasa_milling, make_milling
from sktoolwear.evaluation import compare


def main(path: str | None = None) -> None:
    start = time.perf_counter()
    # In some copies of NASA's data the sixth channel repeats the fifth.
    cuts = (
        load_nasa_milling(path, channels=[0, 1, 2, 3, 4]) if path else make_milling(random_state=0)
    )
    print(cuts.DESCR)
    # The doubtful cuts are listed here once, and not again for each fit.
    warnings.filterwarnings("ignore", ".*cuts are doubtful")
    steady = sk.CutSegmenter(cuts.fs, duration=None).fit_transform(cuts.frame)
    found = sk.CutInspector(cuts.fs).fit(steady).inspect(steady)
    for row, detail in found.loc[found["status"] != "ok", "detail"].items():
        print(f"Cut {row} is doubtful: {detail}.")
    print(f"\nWear stages of {len(cuts.data)} cuts, one unseen tool at a time:")
    models = {
        "Hi-MDTCN": sk.make_hi_mdtcn_pipeline(cuts.fs, random_state=0),
        "SVM": sk.make_svm_pipeline(cuts.fs),
        "random forest": sk.make_random_forest_pipeline(cuts.fs, random_state=0),
    }
    conditions = cuts.frame.drop(columns=["signal", "tool", "age"])
    result = compare(models, cuts.frame, cuts.target, cuts.groups, conditions=conditions, n_jobs=-1)
    summary = result.summary
    print(f"\n{summary.drop(columns='error').round(3).to_string()}\n")
    print("dummy answers with the commonest stage; clock knows only age and cutting conditions.")
    print(f"Done in {time.perf_counter() - start:.0f} s.")
    if summary["error"].notna().any():
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
