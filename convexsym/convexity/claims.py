"""An answer to a question of convexity, with its evidence."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Proof, Sentence
from convexsym.records import record

if TYPE_CHECKING:
    from convexsym.convexity.witnesses import Witness


@record
class Claim:
    """ "yes" has a `proof`, "no" a `witness` and "unknown" a `reason`.

    "depends" has a `proof` under the condition `when`, which is `exact` if it is also proved necessary.
    """

    holds: Literal["yes", "no", "depends", "unknown"]
    proof: Proof | None = None
    witness: Witness | None = None
    when: Condition | None = None
    exact: bool | None = None
    reason: Sentence | None = None
