"""A forest that can be stored under one scikit-learn and opened under another."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from .stored import StoredComponent


class ArrayForest(StoredComponent, kind="forest"):
    """A fitted forest as plain arrays, so a stored tracker outlives scikit-learn's tree format.

    All trees' nodes lie in one table. A leaf is its own child, so every walk ends there.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    depth: int

    def __init__(self, forest: ExtraTreesRegressor) -> None:
        trees = [member.tree_ for member in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        is_leaf = children < 0
        own = np.arange(len(children))[:, None]
        children += np.repeat(self.roots, sizes)[:, None]
        self.children = np.where(is_leaf, own, children).astype(np.int32)
        self.feature = np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int32)
        self.threshold = np.concatenate([tree.threshold for tree in trees])
        self.value = np.concatenate([tree.value[:, 0, 0] for tree in trees])
        self.depth = max(tree.max_depth for tree in trees)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the mean of the trees' leaves, as the forest did."""
        # Flat positions are several times faster to look up than pairs of indices.
        cells = X.astype(np.float32).ravel()
        starts = X.shape[1] * np.arange(len(X))[:, None]
        nodes = np.tile(self.roots, (len(X), 1))
        for _ in range(self.depth):
            goes_right = cells.take(starts + self.feature.take(nodes)) > self.threshold.take(nodes)
            nodes = self.children.take(2 * nodes + goes_right)
        return self.value.take(nodes).mean(axis=1)
