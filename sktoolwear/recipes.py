"""Ready pipelines. Each takes a loader's ``frame``, and runs from ``"segment"`` to ``"model"``."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

# Steps are looked up on the package as they are needed, so the SVM recipe never imports torch.
import sktoolwear as steps

PHM2010_SENSORS = [[0, 1, 2], [3, 4, 5], [6]]
# See CWTScalogram: without it, image networks take a faster machine for a more damaged one.
LEVEL_WEIGHT = 0.3
TRACKER_FEATURES = {"keep_columns": True, "n_bands": 0, "max_order": 0}


def make_svm_pipeline(
    fs: float,
    *,
    random_state: Any = None,
    task: str = "stage",
    channel_names: list[str] | None = None,
    rpm: float | str | None = None,
    n_teeth: int | None = None,
    memory: Any = None,
) -> Pipeline:
    """Classify cuts by their signal features, with a support-vector machine.

    The steps are ``segment``, ``inspect``, ``features``, ``scale`` and ``model``.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    random_state : int, RandomState or None, default=None
        Passed to the model.
    task : {"stage", "wear"}, default="stage"
        ``"stage"`` learns any classes; ``"wear"`` ends in a regressor, which learns millimetres.
    channel_names, rpm, n_teeth
        As in :class:`SignalFeatures`.
    memory : str or joblib.Memory, default=None
        As in :class:`~sklearn.pipeline.Pipeline`.

    Returns
    -------
    Pipeline
        The unfitted pipeline.

    Examples
    --------
    >>> from sktoolwear import make_svm_pipeline
    >>> list(make_svm_pipeline(fs=50_000).named_steps)
    ['segment', 'inspect', 'features', 'scale', 'model']
    """
    if _is_wear(task):
        # SVR's tube and penalty are in the target's unit.
        model = steps.TransformedTargetRegressor(SVR(C=10), transformer=StandardScaler())
    else:
        model = steps.CalibratedSVC(C=10, random_state=random_state)
    return Pipeline(
        [
            ("segment", steps.CutSegmenter(fs, duration=None)),
            ("inspect", steps.CutInspector(fs, rpm, n_teeth, channel_names=channel_names)),
            ("features", _feature_table(fs, channel_names, rpm, n_teeth)),
            ("scale", steps.RankScaler()),
            ("model", model),
        ],
        memory=memory,
    )


def make_random_forest_pipeline(
    fs: float,
    *,
    random_state: Any = None,
    task: str = "stage",
    channel_names: list[str] | None = None,
    rpm: float | str | None = None,
    n_teeth: int | None = None,
    memory: Any = None,
) -> Pipeline:
    """Classify cuts by their signal features, with a random forest.

    The steps are ``segment``, ``inspect``, ``features`` and ``model``.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    random_state : int, RandomState or None, default=None
        Seeds the forest.
    task : {"stage", "wear"}, default="stage"
        ``"stage"`` learns any classes; ``"wear"`` ends in a regressor, which learns millimetres.
    channel_names, rpm, n_teeth
        As in :class:`SignalFeatures`.
    memory : str or joblib.Memory, default=None
        As in :class:`~sklearn.pipeline.Pipeline`.

    Returns
    -------
    Pipeline
        The unfitted pipeline.

    Examples
    --------
    >>> from sktoolwear import make_random_forest_pipeline
    >>> list(make_random_forest_pipeline(fs=50_000).named_steps)
    ['segment', 'inspect', 'features', 'model']
    """
    forest = RandomForestRegressor if _is_wear(task) else RandomForestClassifier
    return Pipeline(
        [
            ("segment", steps.CutSegmenter(fs, duration=None)),
            ("inspect", steps.CutInspector(fs, rpm, n_teeth, channel_names=channel_names)),
            ("features", _feature_table(fs, channel_names, rpm, n_teeth)),
            ("model", forest(200, max_features="sqrt", random_state=random_state)),
        ],
        memory=memory,
    )


def make_hi_mdtcn_pipeline(
    fs: float,
    *,
    random_state: Any = None,
    task: str = "stage",
    preset: str = "default",
    sensors: list[list[int]] | None = None,
    rpm: float | str = 10_400,
    n_teeth: int = 3,
    memory: Any = None,
) -> Pipeline:
    """Classify cuts from their raw samples, with Hi-MDTCN.

    The steps are ``segment``, ``inspect``, ``force``, ``vibration``, ``scale``, ``window`` and
    ``model``.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    random_state : int, RandomState or None, default=None
        Seeds the network.
    task : {"stage", "wear"}, default="stage"
        ``"stage"`` learns any classes; ``"wear"`` ends in a regressor, which learns millimetres.
    preset : {"default", "paper"}, default="default"
        The default whitens each channel and reads 16 windows of a cut, so it suits any recording.
        ``"paper"`` takes one second of force, vibration and acoustic emission at over 10 kHz.
    sensors : list of lists of int, default=None
        The channels of each branch; by default each channel has its own. The paper preset takes the
        first list as force and the second as vibration, and defaults to PHM2010's
        ``[[0, 1, 2], [3, 4, 5], [6]]``.
    rpm, n_teeth : float or str, and int
        The spindle speed or its column, and the teeth, for the paper preset's segmenter; PHM2010's
        by default.
    memory : str or joblib.Memory, default=None
        As in :class:`~sklearn.pipeline.Pipeline`.

    Returns
    -------
    Pipeline
        The unfitted pipeline.

    Examples
    --------
    >>> from sktoolwear import make_hi_mdtcn_pipeline
    >>> make_hi_mdtcn_pipeline(fs=50_000, preset="paper")["window"]
    Windower(size=1000)
    """
    network = steps.HiMDTCNRegressor if _is_wear(task) else steps.HiMDTCNClassifier
    if _is_paper(preset):
        sensors = sensors or [list(channels) for channels in PHM2010_SENSORS]
        force, vibration = (*sensors, None)[:2]
        band = steps.ButterworthFilter(
            fs, (10, 5000), "bandpass", channels=vibration, padtype="even"
        )
        stages = [
            steps.CutSegmenter(fs, 1.0, "difference", force or None, rpm=rpm, n_teeth=n_teeth),
            steps.CutInspector(fs),
            steps.ButterworthFilter(fs, 1600, channels=force) if force else "passthrough",
            band if vibration else "passthrough",
            steps.ChannelScaler(),
            steps.Windower(1000),
            network(
                [channels for channels in sensors if len(channels)],
                module__pointwise_attention=True,
                random_state=random_state,
            ),
        ]
    else:
        stages = [
            _bounded_segmenter(fs),
            steps.CutInspector(fs),
            "passthrough",
            steps.Whitener(),
            steps.ChannelScaler(compress=True),
            steps.Windower("auto", n_windows=16, max_size=int(min(max(fs / 40, 256), 2048))),
            network(
                sensors or "each",
                lr=1e-2,
                max_epochs=100,
                module__crop=2,
                lr_schedule="cosine",
                module__width=16,
                module__kernel_size=31,
                module__pooling="mean",
                module__dropout=0.0,
                optimizer__weight_decay=3e-3,
                random_state=random_state,
                **_softened_labels(task),
            ),
        ]
    names = ["segment", "inspect", "force", "vibration", "scale", "window", "model"]
    return Pipeline(list(zip(names, stages, strict=True)), memory=memory)


def make_resnet_pipeline(
    fs: float,
    *,
    random_state: Any = None,
    task: str = "stage",
    preset: str = "default",
    rpm: float | str | None = None,
    memory: Any = None,
) -> Pipeline:
    """Classify cuts from their scalograms, with the multi-scale ResNet.

    The steps are ``segment``, ``inspect``, ``clip``, ``scalogram``, ``color`` and ``model``.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    random_state : int, RandomState or None, default=None
        Seeds the network.
    task : {"stage", "wear"}, default="stage"
        ``"stage"`` learns any classes; ``"wear"`` ends in a regressor, which learns millimetres.
    preset : {"default", "paper"}, default="default"
        The default is three small networks on a :class:`ModulationScalogram`. ``"paper"`` trains
        the full one on 224 × 224 images for 100 epochs.
    rpm : float or str, default=None
        The spindle speed or its column. It turns the default preset's scalogram into an
        :class:`OrderScalogram`, which helps where speeds differ.
    memory : str or joblib.Memory, default=None
        As in :class:`~sklearn.pipeline.Pipeline`.

    Returns
    -------
    Pipeline
        The unfitted pipeline.

    Examples
    --------
    >>> from sktoolwear import make_resnet_pipeline
    >>> make_resnet_pipeline(fs=20_000, preset="paper")["model"].max_epochs
    100
    """
    network = (
        steps.MultiScaleResNetRegressor if _is_wear(task) else steps.MultiScaleResNetClassifier
    )
    if _is_paper(preset, rpm):
        stages: list[Any] = [
            steps.CutSegmenter(fs, duration=None, method="trim"),
            steps.CutInspector(fs),
            steps.OutlierClipper(),
            steps.CWTScalogram(fs),
            steps.Colorizer(),
            network(random_state=random_state),
        ]
    else:
        model = network(cycle_epochs=None, random_state=random_state, **_softened_labels(task))
        if rpm is None:
            images = [steps.ModulationScalogram(fs, level_weight=LEVEL_WEIGHT), steps.ImageScaler()]
            model.set_params(module=steps.nn.ResNetCommittee, lr=5e-3, max_epochs=42, batch_size=96)
        else:
            images = [_small_scalogram(fs, rpm), steps.Colorizer("gray")]
            model.set_params(lr=3e-3, max_epochs=20, batch_size=32)
            model.set_params(module__width=16, module__blocks_per_stage=1)
        stages = [_bounded_segmenter(fs), steps.CutInspector(fs), "passthrough", *images, model]
    names = ["segment", "inspect", "clip", "scalogram", "color", "model"]
    return Pipeline(list(zip(names, stages, strict=True)), memory=memory)


def make_vgg_bilstm_ga_pipeline(
    fs: float,
    *,
    random_state: Any = None,
    task: str = "stage",
    preset: str = "default",
    rpm: float | str | None = None,
    weights: Any = None,
    memory: Any = None,
) -> Pipeline:
    """Classify cuts from VGG16's view of their scalograms, with a BiLSTM and genetic selection.

    The steps are ``segment``, ``inspect``, ``scalogram``, ``smooth``, ``color``, ``vgg``,
    ``bilstm``, ``select`` and ``model``. The first fit downloads VGG16's weights.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    random_state : int, RandomState or None, default=None
        Seeds both networks and the search.
    task : {"stage", "wear"}, default="stage"
        ``"stage"`` learns any classes; ``"wear"`` ends in a regressor, which learns millimetres.
    preset : {"default", "paper"}, default="default"
        The default takes images of 64 × 128, which give the BiLSTM four steps in time. ``"paper"``
        takes 224 × 224, as one step of 25,088 values for each channel.
    rpm : float or str, default=None
        The spindle speed or its column. It turns the default preset's scalogram into an
        :class:`OrderScalogram`, which helps where speeds differ.
    weights : str or path, default=None
        As in :class:`VGG16Features`; ``None`` is its default.
    memory : str or joblib.Memory, default=None
        As in :class:`~sklearn.pipeline.Pipeline`. A search over the later steps then computes each
        training fold's VGG16 features once.

    Returns
    -------
    Pipeline
        The unfitted pipeline.

    Examples
    --------
    >>> from sktoolwear import make_vgg_bilstm_ga_pipeline
    >>> make_vgg_bilstm_ga_pipeline(fs=20_000, preset="paper")["vgg"]
    VGG16Features(steps='single')
    """
    paper = _is_paper(preset, rpm)
    recurrent = steps.BiLSTMRegressor if _is_wear(task) else steps.BiLSTMClassifier
    dense = steps.DenseRegressor if _is_wear(task) else steps.DenseClassifier
    bilstm = recurrent(max_epochs=10, random_state=random_state)
    init = "random" if paper else "ranked"
    selector = steps.GAFeatureSelector(random_state=random_state, init=init)
    source = {} if weights is None else {"weights": weights}
    return Pipeline(
        [
            ("segment", _bounded_segmenter(fs)),
            ("inspect", steps.CutInspector(fs)),
            ("scalogram", steps.CWTScalogram(fs) if paper else _small_scalogram(fs, rpm)),
            ("smooth", steps.GaussianSmoother()),
            ("color", steps.Colorizer()),
            ("vgg", steps.VGG16Features(**source, steps="single" if paper else "time")),
            ("bilstm", _with_named_columns(bilstm)),
            ("select", selector),
            ("model", dense(random_state=random_state)),
        ],
        memory=memory,
    )


def make_wear_tracker_pipeline(
    fs: float,
    *,
    random_state: Any = None,
    conditions: list[str] | None = None,
    measured: str | None = None,
    operation: str | None = None,
    channel_names: list[str] | None = None,
    rpm: float | str | None = None,
    n_teeth: int | None = None,
    memory: Any = None,
) -> Pipeline:
    """Track wear in millimetres from a loader's ``frame``.

    The steps are ``segment``, ``inspect``, ``features`` and ``model``. They read the columns
    ``signal``, ``tool`` and ``age``, and those named here; any other column is ignored.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    random_state, conditions, measured, operation
        As in :class:`WearTracker`.
    channel_names, rpm, n_teeth
        As in :class:`SignalFeatures`.
    memory : str or joblib.Memory, default=None
        As in :class:`~sklearn.pipeline.Pipeline`.

    Returns
    -------
    Pipeline
        The unfitted pipeline; :func:`wear_report` gives its intervals and remaining life.

    Examples
    --------
    >>> from sktoolwear import make_wear_tracker_pipeline
    >>> make_wear_tracker_pipeline(fs=250, conditions=["feed"])["model"]
    WearTracker(conditions=['feed'], features='signal')
    """
    tracker = steps.WearTracker(
        conditions=conditions, measured=measured, operation=operation, random_state=random_state
    )
    return _tracker_pipeline(tracker, fs, channel_names, rpm, n_teeth, memory)


def make_life_tracker_pipeline(
    fs: float,
    *,
    random_state: Any = None,
    conditions: list[str] | None = None,
    operation: str | None = None,
    channel_names: list[str] | None = None,
    rpm: float | str | None = None,
    n_teeth: int | None = None,
    memory: Any = None,
) -> Pipeline:
    """Track the share of life used from a loader's ``frame``, without any wear reading.

    The steps are those of :func:`make_wear_tracker_pipeline`, and end in a :class:`LifeTracker`.

    Parameters
    ----------
    fs, random_state, conditions, operation, channel_names, rpm, n_teeth, memory
        As in :func:`make_wear_tracker_pipeline`.

    Returns
    -------
    Pipeline
        The unfitted pipeline. Its ``y`` is true on the last cut of each tool that was worn out.

    Examples
    --------
    >>> from sktoolwear import make_life_tracker_pipeline
    >>> make_life_tracker_pipeline(fs=250)["model"]
    LifeTracker(features='signal')
    """
    tracker = steps.LifeTracker(
        conditions=conditions, operation=operation, random_state=random_state
    )
    return _tracker_pipeline(tracker, fs, channel_names, rpm, n_teeth, memory)


def _tracker_pipeline(
    tracker: Any, fs: float, names: Any, rpm: Any, n_teeth: Any, memory: Any
) -> Pipeline:
    conditions = tracker.conditions
    if isinstance(conditions, str):
        raise TypeError(f"conditions must be a list of column names, such as [{conditions!r}].")
    return Pipeline(
        [
            ("segment", steps.CutSegmenter(fs, duration=None)),
            ("inspect", steps.CutInspector(fs, rpm, n_teeth, channel_names=names, on_fault="mark")),
            ("features", _feature_table(fs, names, rpm, n_teeth, **TRACKER_FEATURES)),
            ("model", tracker.set_params(features="signal")),
        ],
        memory=memory,
    )


def _bounded_segmenter(fs: float) -> Any:
    """Keep at most a second, or 32,768 samples if that is more, so long cuts cost no more."""
    return steps.CutSegmenter(fs, max_duration=max(1.0, 2**15 / fs))


def _small_scalogram(fs: float, rpm: float | str | None) -> Any:
    if rpm is None:
        return steps.CWTScalogram(fs, n_scales=64, n_columns=128, level_weight=LEVEL_WEIGHT)
    return steps.OrderScalogram(fs, rpm, level_weight=LEVEL_WEIGHT)


def _feature_table(fs: float, names: Any, rpm: Any, n_teeth: Any, **options: Any) -> Any:
    return _with_named_columns(steps.SignalFeatures(fs, names, rpm=rpm, n_teeth=n_teeth, **options))


def _with_named_columns(step: Any) -> Any:
    """Give the next step the same feature names, whichever container the cuts come in."""
    return step.set_output(transform="pandas")


def _is_wear(task: str) -> bool:
    if task not in ("stage", "wear"):
        raise ValueError(f'task must be "stage" or "wear"; got {task!r}.')
    return task == "wear"


def _softened_labels(task: str) -> dict[str, Any]:
    return {} if _is_wear(task) else {"criterion__label_smoothing": 0.1}


def _is_paper(preset: str, rpm: float | str | None = None) -> bool:
    if preset not in ("default", "paper"):
        raise ValueError(f'preset must be "default" or "paper"; got {preset!r}.')
    if preset == "paper" and rpm is not None:
        raise ValueError("The paper's scalogram takes no speed. Leave out rpm, or the preset.")
    return preset == "paper"
