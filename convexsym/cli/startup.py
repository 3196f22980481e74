"""A quicker start for a process that runs one command and ends. A program that imports convexsym gets none of this."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from types import ModuleType

# Importing SymPy makes objects by the hundred thousand, and none of them is garbage.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000
# SymPy loads these only to export their names, at a tenth of the command's time.
_UNUSED_PARTS_OF_SYMPY = ("sympy.geometry", "sympy.plotting", "sympy.combinatorics.polyhedron")


class _LeftOut(ModuleType):
    def __getattr__(self, name: str) -> None:
        if name.startswith("_"):
            raise AttributeError(name)


def run_lean(command: Callable[[], object]) -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    for name in _UNUSED_PARTS_OF_SYMPY:
        sys.modules.setdefault(name, _LeftOut(name))
    try:
        command()
    finally:
        gc.freeze()


# CPython keeps frames in 16 KB chunks, and maps and unmaps one at each call that crosses their edge, as SymPy's
# nested imports do by the thousand. A frame of over 512 KB gets a chunk of 1 MB, with room for all the calls below it.
run_lean.__code__ = run_lean.__code__.replace(co_stacksize=66_000)
