"""scikit-learn's regressor on a transformed target, made fit to end a Pipeline under routing."""

from sklearn import compose
from sklearn.utils.metadata_routing import MetadataRouter


class TransformedTargetRegressor(compose.TransformedTargetRegressor):
    """:class:`sklearn.compose.TransformedTargetRegressor`, with all of its parameters.

    With metadata routing on, a Pipeline that ends in scikit-learn's own cannot be scored.

    Examples
    --------
    >>> from sktoolwear import make_svm_pipeline
    >>> make_svm_pipeline(fs=1000, task="wear")["model"].regressor
    SVR(C=10)
    """

    # All of its state is scikit-learn's, which a model file holds as it is.
    _is_stored_whole = True

    def get_metadata_routing(self) -> MetadataRouter:
        """Return scikit-learn's routing, and what ``score`` itself takes."""
        return super().get_metadata_routing().add_self_request(self)
