"""What all signal and image transformers share."""

from collections.abc import Callable
from math import prod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .collection import BATCH_VALUES, CutCollection, Shape
from .reading import SIGNALS, Layout, ReadsCuts, read_cuts
from .resources import check_fits_in_memory, map_threads
from .tables import SIGNAL, object_array

# glibc returns freed temporaries to the system, to be faulted in again for the next batch, until
# it has once seen a large block freed. This untouched block spares every step that cost.
np.empty(30 * 2**20, np.uint8)


class UnusableCutError(ValueError):
    """A cut's shape does not suit a step. The message continues the sentence "Cut 3 ..."."""


class CutTransformer(ReadsCuts, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A step that maps each cut to one array, in bounded batches and on all allowed cores.

    A subclass gives `transform_batch`; `output_shape` if the shape changes; and `_fit` if it
    checks its parameters against the data or learns from it.
    """

    _layout: Layout = SIGNALS
    _batch_values = BATCH_VALUES
    # Steps that run on torch use its threads instead.
    _threaded = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters against `X`, and learn what the step needs.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The training cuts.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted step.
        """
        rows = self._read_and_fit(X)
        self._output_shapes(rows)
        rows.check_finite()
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
        rows = self._read_fitted(X)
        return self._wrap(rows, self.transform_cuts(rows))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X` and transform it; see :meth:`fit` and :meth:`transform`."""
        rows = self._read_and_fit(X)
        return self._wrap(rows, self.transform_cuts(rows))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: the output's container follows the input's, and keeps its index."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the input's columns, of which one holds the output arrays."""
        check_is_fitted(self)
        own = self._frame_columns() or [SIGNAL]
        return object_array(own if input_features is None else input_features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_channels_in_")

    def fit_cuts(self, rows: CutCollection) -> None:
        pass

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _wrap(self, rows: CutCollection, outputs: Any) -> Any:
        return rows.like_input(outputs)

    def _read_and_fit(self, X: Any) -> CutCollection:
        self._validate_params()
        rows = read_cuts(X, self._layout, self)
        self.fit_cuts(rows)
        return rows

    def _read_fitted(self, X: Any) -> CutCollection:
        check_is_fitted(self)
        return read_cuts(X, self._layout, self, reset=False)

    def _output_shapes(self, rows: CutCollection) -> list[Shape]:
        shapes, outputs = rows.shapes, {}
        for shape in dict.fromkeys(shapes):
            try:
                outputs[shape] = self.output_shape(shape)
            except UnusableCutError as error:
                raise ValueError(f"{rows.name(shapes.index(shape))} {error}") from None
        return [outputs[shape] for shape in shapes]

    def _allocate(self, shapes: list[Shape]) -> Any:
        check_fits_in_memory(sum(map(prod, shapes)), f"The output of {type(self).__name__}")
        if len(set(shapes)) > 1:
            return [None] * len(shapes)
        return np.empty((len(shapes), *shapes[0]), np.float32)

    def transform_cuts(self, rows: CutCollection) -> np.ndarray | list[np.ndarray]:
        return self._map_spans(rows, lambda span: self.transform_batch(rows.read(span)))

    def _map_spans(self, rows: CutCollection, function: Callable[[slice], np.ndarray]) -> Any:
        outputs = self._allocate(self._output_shapes(rows))

        def fill(span: slice) -> None:
            outputs[span] = function(span).astype(np.float32, copy=False)

        map_threads(fill, rows.spans(self._batch_values), threaded=self._threaded)
        return outputs


class SampleTransformer(CutTransformer):
    """A step whose output is still samples, and so keeps the cuts' rate and channel names."""

    def _wrap(self, rows: CutCollection, outputs: Any) -> Any:
        apart = outputs if rows.pandas_source is None else list(outputs)
        return rows.like_input(rows.as_recordings(apart, self._output_rate()))

    def _output_rate(self) -> float | None:
        """Return the output's rate, if it is not the input's."""
        return None
