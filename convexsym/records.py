"""Immutable dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which for our classes is a sixth of the command's
start-up. `record` compiles only `__init__`, and shares the others.
"""

from __future__ import annotations

import dataclasses
from operator import attrgetter
from typing import Any, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record[T](cls: type[T]) -> type[T]:
    """Use it in place of `@dataclass(frozen=True)`."""
    made: Any = dataclasses.dataclass(repr=False, eq=False)(cls)
    fields = dataclasses.fields(made)
    names, compared = {f.name for f in fields}, [f.name for f in fields if f.compare]
    key: Any = attrgetter(*compared) if compared else lambda self: ()

    def set_once(self: Any, name: str, value: Any) -> None:
        if name in self.__dict__ or name not in names:
            _refuse(self, name)
        self.__dict__[name] = value

    methods = {
        "__setattr__": set_once,
        "__delattr__": _refuse,
        "__eq__": lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented,
        "__hash__": lambda self: hash(key(self)),
        "__repr__": _shown,
    }
    for name, method in methods.items():
        if vars(made).get(name) is None:
            setattr(made, name, method)
    return made


def _refuse(self: Any, name: str) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot change {name!r}")


def _shown(self: Any) -> str:
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in dataclasses.fields(self) if f.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
