"""The nodes for what people type. Their meaning depends on shapes, so the model replaces them with canonical ones."""

from __future__ import annotations

from convexsym.records import record
from convexsym.syntax.tree import Name, Tree, children

# The name of the call that `log det M` parses to: `logdet(M)` if M is symmetric or affine, else `log(det(M))`.
LOG_DET = "log det"


@record
class Juxtaposed(Tree):
    """Factors with nothing between them."""

    factors: tuple[Tree, ...]


@record
class Caret(Tree):
    base: Tree
    exponent: Tree


@record
class Prime(Tree):
    """`x'` or `x^T`: unlike `x.T`, it makes a vector a row."""

    operand: Tree


@record
class Bars(Tree):
    """`|x|`."""

    operand: Tree


@record
class NormBars(Tree):
    operand: Tree
    order: Tree | None


@record
class Angled(Tree):
    """The inner product `⟨x, y⟩`."""

    left: Tree
    right: Tree


@record
class Ones(Tree):
    """A bold 1: as many ones as fit."""


@record
class Tupled(Tree):
    """`(a, b)`, which only a library's function takes."""

    items: tuple[Tree, ...]


@record
class Entry(Tree):
    """`x_i`, whose indices count from 1."""

    operand: Tree
    indices: tuple[Tree, ...]


@record
class Over(Tree):
    """The "sum", "prod", "max", "min" or "all" of `body`, from `first` to `last`; with neither, over every entry."""

    operation: str
    index: str
    first: Tree | None
    last: Tree | None
    body: Tree


@record
class ObjectiveOrCall(Tree):
    """A statement that opens with `max(probe)`: the keyword if the probe is a scalar, else the function."""

    sense: str
    probe: Tree
    objective: Tree
    call: Tree


@record
class NonSquare(Tree):
    """The operand of LaTeX's exp, log or sqrt, or a denominator, where a square matrix may mean a matrix function."""

    function: str
    operand: Tree


def find_free_names(tree: Tree) -> list[Name]:
    """The names in `tree` that no sum or quantifier within it binds."""
    if isinstance(tree, Name):
        return [tree]
    names = [name for child in children(tree) for name in find_free_names(child)]
    return [name for name in names if name.name != tree.index] if isinstance(tree, Over) else names


def find_free_indices(tree: Tree) -> set[str]:
    """The subscripts in `tree` that no sum or quantifier within it binds."""
    if isinstance(tree, Entry):
        return {index.name for index in tree.indices if isinstance(index, Name)}
    indices = set().union(*map(find_free_indices, children(tree)))
    return indices - {tree.index} if isinstance(tree, Over) else indices
