"""Whether a function, a set or a problem is convex: proofs, counterexamples, and conditions on the parameters.

A new theorem goes in the lists of `rules` if it is about functions, and of `sets.levels` if it is about sets. A known
function as people spell it out goes in `atoms`, and a way to find counterexamples in `witnesses.search`.
"""

from convexsym.convexity.atoms import with_atoms
from convexsym.convexity.checking import check
from convexsym.convexity.claims import Claim
from convexsym.convexity.classes import ProblemClass, problem_class
from convexsym.convexity.forms import StandardForm, mending_domain, standard_form
from convexsym.convexity.obstacles import Fault
from convexsym.convexity.proving import prove_claim, prove_convex, prove_convex_problem, prove_convex_set
from convexsym.convexity.results import Convexity
from convexsym.convexity.routes import TESTS

__all__ = [
    "TESTS",
    "Claim",
    "Convexity",
    "Fault",
    "ProblemClass",
    "StandardForm",
    "check",
    "mending_domain",
    "problem_class",
    "prove_claim",
    "prove_convex",
    "prove_convex_problem",
    "prove_convex_set",
    "standard_form",
    "with_atoms",
]
