"""The base of every step that works on cuts, ours and users' alike."""

from collections.abc import Callable
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .collection import BATCH_VALUES, CutCollection, Shape
from .compat import output_format, set_output_format
from .reading import LAYOUTS, ReadsCuts, read_cuts
from .resources import check_fits_in_memory, map_threads
from .tables import INSPECTION, SIGNAL, object_array


class CutTransformer(ReadsCuts, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The base class of steps that turn each cut into one array.

    It reads any container of cuts, checks their channels, rate and values, and answers in the
    container that came in. A subclass stores its parameters in ``__init__``, as any scikit-learn
    estimator does, and writes :meth:`transform_batch`. A parameter ``fs`` is taken for
    the input's rate, and cuts that state another are refused. The other hooks are optional:

    - :meth:`fit_cuts` learns from the training cuts.
    - :meth:`output_shape` says beforehand what shape a cut will have.
    - :meth:`transform_cuts` sees all cuts of a call, and the columns beside them.
    - :meth:`describe_output` says what rate and channels the output has.

    Attributes
    ----------
    input_layout : {"signals", "windows", "images", "arrays"} or None
        Set it in the class body to refuse other input. ``None``, the default, takes the first
        three. ``"arrays"`` takes any, even with more channels than samples.
    thread_safe : bool
        Set it to ``True`` in the class body to let several batches be transformed at once.
    batch_values : int
        A batch holds at most this many values, or one cut.
    keep_columns : bool
        Set it to ``True`` to let a frame's other columns follow a table of features, as a tracker
        needs them.
    column_names_ : list of str or None
        The names of the features, if each cut becomes a vector of them. :meth:`fit_cuts` may set
        them; otherwise they are numbered.
    n_channels_in_ : int
        The number of channels in ``fit``.

    See Also
    --------
    CutFunction : A step made from a function, for when nothing is learnt.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import CutTransformer
    >>> class PeakScaler(CutTransformer):
    ...     def fit_cuts(self, cuts, y):
    ...         self.peak_ = max(np.abs(cut).max() for cut in cuts)
    ...
    ...     def transform_batch(self, batch):
    ...         return batch / self.peak_
    >>> PeakScaler().fit_transform([np.array([[1, 2]]), np.array([[2, 4]])]).tolist()
    [[[0.25, 0.5]], [[0.5, 1.0]]]
    """

    input_layout: str | None = None
    thread_safe = False
    batch_values = BATCH_VALUES
    keep_columns = False
    column_names_: list[str] | None = None
    _may_move_channels = True
    _parameter_constraints: dict[str, Any] = {}

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        """Learn from the training cuts, into attributes whose names end in ``_``.

        Parameters
        ----------
        cuts : CutCollection
            The training cuts. Loop over it, or over its ``batches()``.
        y : array-like of shape (n_cuts,) or None
            The targets, as ``fit`` got them.
        """

    def output_shape(self, shape: Shape) -> Shape | None:
        """Return the shape that a cut of `shape` will have; by default ``None``, for unknown.

        A known shape halves the memory that a call needs. To refuse a shape, raise a
        ``ValueError`` whose message continues the words "Cut 3".
        """
        return None

    def transform_batch(self, batch: np.ndarray) -> Any:
        """Transform some cuts of one shape. A cut's result must not depend on the others.

        Parameters
        ----------
        batch : ndarray of shape (n_cuts, n_channels, n_times)
            Finite float32 values, in a copy that may be overwritten. Windows and images have one
            more axis.

        Returns
        -------
        ndarray or list of ndarray
            One array of real numbers a cut: a signal, an image or a vector of features.
        """
        raise NotImplementedError(f"{type(self).__name__} must define transform_batch(batch).")

    def transform_cuts(self, cuts: CutCollection) -> Any:
        """Transform all cuts of a call; by default through :meth:`transform_batch`.

        Write this hook instead of that one if a cut's result depends on a column of the frame,
        such as ``cuts.per_cut("rpm")``. It returns one array a cut.
        """
        return self._map_spans(cuts, lambda span: self.transform_batch(cuts.read(span, copy=True)))

    def describe_output(self, cuts: CutCollection, outputs: Any) -> Any:
        """Return `outputs` with the rate and channel names that later steps may check.

        By default, output as long as the input keeps its rate. A step that halves the rate returns
        ``cuts.as_recordings(outputs, fs=self.fs / 2)``.
        """
        if _keeps_time(cuts, [output.shape for output in outputs]):
            return cuts.as_recordings(outputs, channel_names=None)
        return outputs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters against `X`, and learn what the step needs.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The training cuts.
        y : array-like of shape (n_cuts,), default=None
            The targets, which most steps ignore.

        Returns
        -------
        self
            The fitted step.
        """
        cuts = self._read_and_fit(X, y)
        shapes = self._output_shapes(cuts)
        cuts.check_finite()
        if None in shapes:
            shapes = [output.shape for output in self._outputs(cuts)]
        self._number_columns(cuts, shapes)
        return self

    def transform(self, X: Any) -> Any:
        """Transform each cut on its own.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The cuts.

        Returns
        -------
        DataFrame, ndarray, list or Series
            One float32 row a cut: an array where the rows have one shape, and otherwise a list.
            pandas input gives pandas output with the same index. Arrays replace a frame's
            ``signal`` column, beside its other columns; a table of features replaces the frame.
        """
        cuts = self._read_fitted(X)
        return self._wrap(cuts, self._outputs(cuts))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X` and transform it; see :meth:`fit` and :meth:`transform`."""
        cls = type(self)
        if (cls.fit, cls.transform) != (CutTransformer.fit, CutTransformer.transform):
            return self.fit(X, y).transform(X)  # a subclass has added to them
        cuts = self._read_and_fit(X, y)
        outputs = self._outputs(cuts)
        self._number_columns(cuts, [output.shape for output in outputs])
        return self._wrap(cuts, outputs)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container of a table of features. Other output follows the input's."""
        set_output_format(self, transform)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the features, or else the input's columns."""
        check_is_fitted(self)
        columns = self._frame_columns() if input_features is None else list(input_features)
        if self.column_names_:
            return object_array(self.column_names_ + self._kept_columns(columns))
        return object_array(columns or [SIGNAL])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_channels_in_")

    def _read_and_fit(self, X: Any, y: Any) -> CutCollection:
        cuts = self._read_training(X)
        try:
            self.fit_cuts(cuts, y)
        except BaseException:
            del self.n_channels_in_  # or it would pass for fitted
            raise
        return cuts

    def _read_training(self, X: Any) -> CutCollection:
        self._validate_params()
        self.__dict__.pop("column_names_", None)
        return read_cuts(X, LAYOUTS[self.input_layout], self)

    def _read_fitted(self, X: Any) -> CutCollection:
        check_is_fitted(self)
        return read_cuts(X, LAYOUTS[self.input_layout], self, reset=False)

    def _output_shapes(self, cuts: CutCollection) -> list[Any]:
        shapes = cuts.shapes
        output_of = {}
        for shape in dict.fromkeys(shapes):
            try:
                output_of[shape] = self.output_shape(shape)
            except ValueError as error:
                raise ValueError(f"{cuts.name(shapes.index(shape))} {error}") from None
        return [output_of[shape] for shape in shapes]

    def _allocate(self, shapes: list[Any]) -> Any:
        """Return room for the outputs: one array if they are known to share a shape."""
        n_values = sum(map(prod, filter(None, shapes)))
        check_fits_in_memory(n_values, f"The output of {type(self).__name__}")
        if None in shapes or len(set(shapes)) > 1:
            return [None] * len(shapes)
        return np.empty((len(shapes), *shapes[0]), np.float32)

    def _map_spans(self, cuts: CutCollection, function: Callable[[slice], Any]) -> Any:
        shapes = self._output_shapes(cuts)
        outputs = self._allocate(shapes)

        def fill(span: slice) -> None:
            part = self._checked(function(span), span.stop - span.start)
            if shapes[span.start] not in (None, part[0].shape):
                raise ValueError(
                    f"{self!r} gave a cut the shape {part[0].shape}, but its output_shape says "
                    f"{shapes[span.start]}."
                )
            outputs[span] = part

        map_threads(fill, cuts.spans(self.batch_values), threaded=self.thread_safe)
        return outputs

    def _outputs(self, cuts: CutCollection) -> Any:
        """Return one float32 array, or a list of them where their shapes differ or are promised."""
        outputs = self._checked(self.transform_cuts(cuts), len(cuts))
        is_unpromised = isinstance(outputs, list) and self.output_shape(cuts.shapes[0]) is None
        if is_unpromised and len({output.shape for output in outputs}) == 1:
            return np.stack(outputs)
        return outputs

    def _checked(self, outputs: Any, n_cuts: int) -> Any:
        """Return what a hook gave as float32, with a single number as a vector of one."""
        if not isinstance(outputs, list | tuple):
            outputs = np.array(outputs, copy=None, ndmin=1, subok=True)
        if len(outputs) != n_cuts:
            raise ValueError(
                f"{type(self).__name__} must return an array or a list with one result for each "
                f"of the {n_cuts} cut(s) that it got. The first axis of a batch counts the cuts."
            )
        if isinstance(outputs, np.ndarray) and outputs.ndim > 1:
            return self._as_float32(outputs)
        return [self._as_float32(np.atleast_1d(output)) for output in outputs]

    def _as_float32(self, output: np.ndarray) -> np.ndarray:
        if output.dtype.kind not in "biuf":
            raise TypeError(
                f"{self!r} returned values of type {output.dtype}. Return an array of real "
                "numbers; of complex ones, take np.abs()."
            )
        return output.astype(np.float32, copy=False)

    def _number_columns(self, cuts: CutCollection, shapes: list[Shape]) -> None:
        """Take vectors of one length for features, unless they are one channel's samples."""
        are_vectors = len(set(shapes)) == 1 and len(shapes[0]) == 1
        if self.column_names_ is None and are_vectors and not _keeps_time(cuts, shapes):
            prefix = type(self).__name__.lower()
            self.column_names_ = [f"{prefix}{index}" for index in range(shapes[0][0])]

    def _wrap(self, cuts: CutCollection, outputs: Any) -> Any:
        if self.column_names_:
            return self._as_table(cuts, outputs, self.column_names_)
        if cuts.pandas_source is not None:
            outputs = list(outputs)
        wrapped = cuts.like_input(self.describe_output(cuts, outputs))
        if self._may_move_channels and INSPECTION in getattr(wrapped, "columns", ()):
            wrapped[INSPECTION] = object_array(list(map(_without_positions, wrapped[INSPECTION])))
        return wrapped

    def _kept_columns(self, columns: Any) -> list[Any]:
        """Return those of a frame's columns that follow the features."""
        is_kept = self.keep_columns and SIGNAL in columns
        kept = [column for column in columns if column != SIGNAL] if is_kept else []
        if clashes := sorted(set(kept).intersection(self.column_names_ or ())):
            raise ValueError(
                f"The column(s) {clashes} of X have the names of features. Rename or drop them."
            )
        return kept

    def _as_table(self, cuts: CutCollection, outputs: Any, names: list[str]) -> Any:
        if isinstance(outputs, list) or outputs.shape[1:] != (len(names),):
            raise ValueError(
                f"{self!r} must give each cut a vector of {len(names)} features, as in fit. If "
                "its output is a signal, keep the axis of channels: (1, n_times)."
            )
        source = cuts.pandas_source
        if isinstance(source, pd.DataFrame) and (
            kept := self._kept_columns(source.columns.tolist())
        ):
            features = pd.DataFrame(outputs, index=cuts.index, columns=names, copy=False)
            table = pd.concat([features, source.drop(columns=SIGNAL)], axis=1)
            table.attrs = {"context": kept}
            if self.channel_names_in_:
                table.attrs["channel_names"] = list(map(str, self.channel_names_in_))
            return table
        wanted = output_format(self)
        if wanted == "polars":
            import polars  # slow to import

            return polars.DataFrame(outputs, schema=names, orient="row")
        if wanted == "default" and cuts.pandas_source is None:
            return outputs
        return pd.DataFrame(outputs, index=cuts.index, columns=names, copy=False)


class SampleTransformer(CutTransformer):
    """A step from signals to samples of the same channels, at the same rate."""

    input_layout = "signals"
    thread_safe = True
    _may_move_channels = False

    def output_shape(self, shape: Shape) -> Shape:
        """Return the shape that a cut of `shape` will have."""
        return shape

    def describe_output(self, cuts: CutCollection, outputs: Any) -> Any:
        """Return `outputs` with the rate and channel names of the input."""
        return cuts.as_recordings(outputs)


def _without_positions(finding: Any) -> Any:
    """Keep an inspector's finding from emptying channels by positions that may have changed."""
    return finding | {"channels": []} if isinstance(finding, dict) else finding


def _keeps_time(cuts: CutCollection, outputs: list[Shape]) -> bool:
    return all(given[-1] == made[-1] for given, made in zip(cuts.shapes, outputs, strict=True))
