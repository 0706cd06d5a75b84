"""How a class says what it learns, and so what a model file holds.

An estimator annotates its fitted attributes in its class body, such as ``mean_: np.ndarray``. A
helper object among them is a `StoredComponent`. A model file restores these names and no others.
"""

import inspect
from typing import Any, ClassVar


class StoredComponent:
    """A piece of a fitted estimator, stored under its `kind` as the values of its annotated names.

    A constant that decides answers is an annotated name with a value. It is stored with the rest,
    so tuning it later leaves stored models as they were.
    """

    kinds: ClassVar[dict[str, type["StoredComponent"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, *, kind: str, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.kind = kind
        StoredComponent.kinds[kind] = cls


def stored_names(cls: type) -> list[str]:
    """Return the attributes that a class of ours declares, parameters aside."""
    ours = [
        b
        for b in cls.__mro__
        if b.__module__.startswith("sktoolwear.") and b is not StoredComponent
    ]
    names = dict.fromkeys(name for base in ours for name in inspect.get_annotations(base))
    return [name for name in names if issubclass(cls, StoredComponent) or name.endswith("_")]
