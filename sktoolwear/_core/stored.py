"""How a class of ours says what it learns, and so what a model file holds.

An estimator annotates its fitted attributes in its class body, such as ``mean_: np.ndarray``. A
helper object among them is a `StoredComponent`. A model file restores these names and no others.
A class from outside the package, even a subclass of ours, is stored whole and under its own name.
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

    def __init_subclass__(cls, *, kind: str = "", **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if is_in_package(cls):
            cls.kind = kind
            StoredComponent.kinds[kind] = cls


def is_in_package(cls: type) -> bool:
    """Tell whether sktoolwear itself defines a class."""
    return cls.__module__.startswith("sktoolwear.")


def stored_names(cls: type) -> list[str]:
    """Return the attributes that a class declares, parameters aside."""
    bases = [base for base in cls.__mro__ if base is not StoredComponent]
    names = dict.fromkeys(name for base in bases for name in inspect.get_annotations(base))
    return [name for name in names if issubclass(cls, StoredComponent) or name.endswith("_")]
