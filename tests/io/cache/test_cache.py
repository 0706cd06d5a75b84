import copy
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky.backend.reduction import dumps as dumps_for_worker
from numpy.testing import assert_array_equal

from sktoolwear import CutSegmenter
from sktoolwear.datasets import load_folder, slice_recordings
from sktoolwear.io.cache import _files as _cache

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files or resource limits")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SKTOOLWEAR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "data", range(6))


def signal(level, n_times=2000):
    return np.float32(level + np.arange(2 * n_times).reshape(2, -1) / 2**13)


def write(root, numbers, n_times=2000):
    root.mkdir(exist_ok=True)
    for number in numbers:
        np.save(root / f"{number}.npy", signal(number, n_times))
    return root


def load(root, numbers=None, fs=1000, **options):
    labels = numbers and pd.DataFrame({"file": [f"{n}.npy" for n in numbers], "class": "ok"})
    return load_folder(root, labels, fs=fs, unlisted="ignore", **options)


def levels(cuts):
    return [int(cut[0, 0]) for cut in cuts]


def in_workers(function, *arguments):
    return joblib.Parallel(2)(joblib.delayed(function)(argument) for argument in arguments)


def levels_in_workers(cuts):
    first, second = in_workers(
        lambda cells: [int(cut[0, 0]) for cut in cells], cuts.data, cuts.frame["signal"]
    )
    assert first == second
    return first


def contents(cache):
    return {file.name: file.read_bytes() for file in cache.iterdir()}


def grow_old(cache, days=31):
    for file in cache.iterdir():
        os.utime(file, (time.time() - days * 86_400,) * 2)


def start(code, *arguments):
    code = f"from sktoolwear.io.cache import _files as _cache\n{code}"
    code = f"import sys\nfrom sktoolwear.datasets import load_folder\n{code}"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_workers_read_the_first_result_after_a_subset_and_a_reload(tmp_path, cache):
    root = write(tmp_path / "data", range(60))
    first = load(root)
    before = contents(cache)
    for numbers in ([3, 17, 20, 41, 59], range(60), range(59, -1, -1)):
        assert levels_in_workers(load(root, numbers)) == list(numbers)
        assert levels_in_workers(first) == list(range(60))
        assert contents(cache) == before


@posix
def test_two_processes_on_one_uncached_folder(root, cache, tmp_path):
    code = """
def backwards(function, items):
    print("parsing", flush=True), input()
    return [function(item) for item in items[::-1]][::-1]
_cache.map_threads = backwards
cuts = load_folder(sys.argv[1], fs=1000)
print([int(cut[0, 0]) for cut in cuts.data], flush=True), input()
print([int(cut[-1, -1]) for cut in cuts.data])
"""
    with start(code, root) as other:
        assert other.stdout.readline() == "parsing\n"
        cuts = load(root)
        print(file=other.stdin, flush=True)
        assert other.stdout.readline() == "[0, 1, 2, 3, 4, 5]\n"
        assert levels_in_workers(cuts) == list(range(6))

        # The other's result outlives its pack, which this process takes for unused.
        grow_old(cache)
        before = set(cache.iterdir())
        load(write(tmp_path / "unrelated", [0]))
        assert before & set(cache.iterdir()) == {Path(cuts.data[0].filename)}
        assert other.communicate("\n")[0] == "[0, 1, 2, 3, 4, 5]\n"


def test_adding_a_file_costs_one_file(root, cache):
    load(root)
    before = contents(cache)
    assert levels(load(write(root, [6])).data) == list(range(7))
    after = contents(cache)
    assert before.items() < after.items()
    assert sum(len(after[name]) for name in after.keys() - before) < 1.1 * signal(6).nbytes


def test_other_spellings_and_a_renamed_folder_are_hits(root, cache):
    load(root, channels=[1, 0])
    before = contents(cache)
    root = root.rename(root.with_name("renamed"))
    for fs, channels in [(1000.0, (1, 0)), (np.int32(1000), [np.int64(1), 0])]:
        load(root, fs=fs, channels=channels)
    load(root, fs=np.float32(1000), channels=np.array([1, 0]))
    assert contents(cache) == before
    assert_array_equal(load(root, channels=[0, 1]).data[0], signal(0))
    assert load(root, fs=500, channels=[1, 0]).fs == 500


def test_a_changed_file_or_reader_is_parsed_again(root, monkeypatch):
    first = load(root)
    changed = root / "3.npy"
    before = changed.stat()
    np.save(changed, signal(9))
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert levels(load(root).data) == [0, 1, 2, 9, 4, 5]
    assert levels_in_workers(first) == list(range(6))
    monkeypatch.setattr(_cache, "READER_REVISION", -1)
    assert load(root).data[0].filename != first.data[0].filename


def fake_stat(monkeypatch, change):
    real = Path.stat

    def stat(path, **options):
        result = real(path, **options)
        fields = {name: getattr(result, name) for name in dir(result) if name.startswith("st_")}
        return SimpleNamespace(**fields | change(result))

    monkeypatch.setattr(Path, "stat", stat)


def test_files_alike_but_for_their_place_differ_without_inodes(tmp_path, monkeypatch):
    for level, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "0.npy", signal(level))
    fake_stat(monkeypatch, lambda _: {"st_ino": 0, "st_mtime_ns": 0, "st_ctime_ns": 0})
    assert [levels(load(tmp_path / name).data) for name in "ab"] == [[0], [1]]


def test_a_change_within_one_tick_of_the_file_systems_clock(tmp_path, monkeypatch):
    def coarse(stat):
        return {"st_mtime_ns": 0, "st_ctime_ns": stat.st_ctime_ns // 10**7}

    fake_stat(monkeypatch, coarse)
    for level in range(10):
        np.save(tmp_path / "0.npy", signal(level))
        (recording,) = _cache.read_cached(tmp_path, [tmp_path / "0.npy"], False)[0].values()
        assert recording.signal[0, 0] == level


def test_a_file_that_changes_while_it_is_read(root, monkeypatch):
    read = _cache.read_signal
    changes = [7]

    def read_then_change(file, **options):
        recording = read(file, **options)
        if changes:
            np.save(file, signal(changes.pop()))
        return recording

    monkeypatch.setattr(_cache, "read_signal", read_then_change)
    assert levels(load(root, [0]).data) == levels(load(root, [0]).data) == [7]
    changes += [7, 8, 9]
    with pytest.raises(ValueError, match=r"1\.npy keeps changing"):
        load(root, [1])


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:1001],
        lambda content: content[:100] + content[200:],
        lambda content: b"\xff" * 100 + content[100:],
        lambda content: content.replace(b"[2, 2000]", b"[2, 1000]"),
    ],
)
def test_a_damaged_pack_is_ignored(root, cache, damage):
    load(root)
    (pack,) = cache.iterdir()
    pack.write_bytes(damage(pack.read_bytes()))
    assert_array_equal(load(root).data, [signal(number) for number in range(6)])


def test_failed_loads_leave_nothing(root, cache, monkeypatch):
    def interrupt(file, **options):
        raise KeyboardInterrupt

    with pytest.raises(ValueError, match="no channel"):
        load(root, channels=["Fz"])
    monkeypatch.setattr(_cache, "read_signal", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load(root)
    assert not contents(cache)


def test_a_partial_pack_goes_a_day_after_its_last_write(root, cache):
    code = """
_cache.map_threads = lambda *_: (print("parsing", flush=True), input())
load_folder(sys.argv[1], fs=1000)
"""
    with start(code, root) as other:
        assert other.stdout.readline() == "parsing\n"
        (partial,) = cache.iterdir()
        grow_old(cache, days=0.9)
        load(root)
        assert partial.exists()
        other.kill()
    grow_old(cache, days=1.1)
    load(root)
    assert not partial.exists()


def test_only_our_own_unused_files_go_by_age(root, cache):
    live = load(root, fs=1)
    load(root, fs=2)
    for name in ["nasa-milling.zip", "mine.pack", "mine.part"]:
        (cache / name).touch()
    staying = set(cache.iterdir())
    load(root, fs=3)
    everything = set(cache.iterdir())
    for days, expected in [(29, everything), (31, staying)]:
        grow_old(cache, days)
        load(root, fs=2)
        assert set(cache.iterdir()) == expected
    load(root, fs=1)  # the pack for fs=2 is no longer mapped, but was just used
    assert set(cache.iterdir()) == staying
    assert levels_in_workers(live) == list(range(6))


def test_a_pack_that_is_deleted_during_a_load(root, cache, monkeypatch):
    find = _cache.find_entries

    def find_then_delete(*arguments):
        entries = find(*arguments)
        shutil.rmtree(cache)
        return entries

    load(root)
    monkeypatch.setattr(_cache, "find_entries", find_then_delete)
    assert levels(load(root).data) == list(range(6))


@posix
def test_5000_files_that_came_a_few_at_a_time_need_few_descriptors(tmp_path):
    code = """
import resource, joblib
from pathlib import Path
resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))
root = Path(sys.argv[1])
options = {"channels": None, "fs": 1, "variable": None, "time_column": "auto"}
for number in range(90):
    _cache.read_cached(root, [root / f"{number}.npy"], False, **options)
cuts = load_folder(root, fs=1)
again = [_cache.read_cached(root, [root / "0.npy"], False, **options) for _ in range(90)]
check = joblib.delayed(lambda cells: [cut[0, 0] for cut in cells] == list(range(5000)))
print(joblib.Parallel(2)([check(cuts.data), check(cuts.frame["signal"])]))
"""
    with start(code, write(tmp_path / "data", range(5000), n_times=4)) as process:
        assert process.communicate()[0] == "[True, True]\n"


def test_merging_copies_small_packs_once(root, cache, monkeypatch):
    monkeypatch.setattr(_cache, "MAX_OPEN_PACKS", 4)
    write(root, range(6, 18))
    for count in range(6, 19):
        cuts = load(root, range(count))
        assert levels(cuts.data) == list(range(count))
        assert len({cut.filename for cut in cuts.data}) <= 4
        before = contents(cache)
        load(root, range(count))
        assert contents(cache) == before
    assert sum(map(len, before.values())) < 2.5 * 18 * signal(0).nbytes


PARTS = {
    "data": lambda cuts: cuts.data,
    "frame": lambda cuts: cuts.frame,
    "rows": lambda cuts: cuts.frame.iloc[[4, 1, 2]],
    "column": lambda cuts: cuts.frame["signal"],
    "slices": lambda cuts: slice_recordings(cuts, 1).frame,
}


def cells(part):
    return list(part["signal"] if isinstance(part, pd.DataFrame) else part)


@pytest.mark.parametrize("select", PARTS.values(), ids=PARTS)
def test_workers_get_references_and_pickles_get_samples(root, cache, tmp_path, select):
    part = select(load(root, channel_names=["x", "y"]))
    expected, (pack,) = np.array(cells(part)), cache.iterdir()
    assert len(dumps_for_worker(part)) < signal(0).nbytes / 2
    (returned,) = in_workers(lambda received: received, part)
    assert {cut.filename for cut in cells(returned) + cells(part)} == {str(pack.resolve())}
    assert not any(cut.flags.writeable for cut in cells(returned))
    if isinstance(part, pd.DataFrame):
        assert returned.dtypes.equals(part.dtypes)
        assert returned.drop(columns="signal").equals(part.drop(columns="signal"))

    joblib.dump(part, tmp_path / "dump")
    copies = [pickle.loads(pickle.dumps(part)), joblib.load(tmp_path / "dump")]
    assert all(getattr(cut, "filename", None) is None for one in copies for cut in cells(one))
    for one in [returned, copy.deepcopy(part), *copies]:
        assert_array_equal(cells(one), expected)
        assert {(cut.fs, cut.channel_names[1].source) for cut in cells(one)} == {(1000, "ch1")}


@pytest.mark.parametrize("key", ["data", "frame"])
def test_workers_get_references_to_a_segmenters_views(tmp_path, key):
    cuts = load(write(tmp_path / "data", range(2), n_times=50_000))
    steady = CutSegmenter(cuts.fs, duration=None).fit_transform(cuts[key])
    (returned,) = in_workers(lambda received: received, steady)
    for one, sent, cut in zip(cells(returned), cells(steady), cuts.data, strict=True):
        assert np.shares_memory(one, cut)
        assert_array_equal(one, sent)
        assert len(one.origins) == len(sent.origins) == 1


def test_workers_get_what_a_cut_has_become(root):
    cut = load(root).data[1]
    changed = [cut.copy(), cut * 2, cut.astype(float), cut.T, cut.view(np.int32), cut[::-1, ::3]]
    changed += [cut[:].T, cut[[1, 0]], np.asarray(cut).T, np.asarray(cut)[::-1, ::-1]]
    changed[0][:] = 5
    assert cut[:, ::2].fs is None
    column = pd.Series([None, *changed], dtype=object)
    for returned in in_workers(lambda received: received, [None, *changed], column):
        for one, expected in zip(returned, column, strict=True):
            assert_array_equal(one, expected, strict=True)


@posix
def test_workers_get_copies_once_the_cache_is_cleared_by_hand(root, cache):
    cuts = load(root)
    shutil.rmtree(cache)
    assert levels_in_workers(cuts) == list(range(6))


def test_other_frames_reach_workers_as_ever(root):
    load(root)
    frame = pd.DataFrame([[1, "a", [2]]], columns=["x", "x", "y"], index=["row"])
    frame.attrs["unit"] = "mm"
    returned = pickle.loads(dumps_for_worker(frame))
    pd.testing.assert_frame_equal(returned, frame)
    assert returned.attrs == frame.attrs


def test_importing_the_loaders_leaves_joblibs_pickles_alone():
    code = """
import pandas as pd
from joblib.externals.loky.backend.reduction import get_loky_pickler
print(pd.DataFrame in get_loky_pickler()(sys.stdout.buffer).dispatch_table)
"""
    with start(code) as process:
        assert process.communicate()[0] == "False\n"


def test_dask_workers_get_the_cuts(root):
    from distributed import Client

    cuts = load(root)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        Client(n_workers=1, **options),
        joblib.parallel_config(backend="dask", scatter=[cuts.data]),
    ):
        assert levels_in_workers(cuts) == list(range(6))
