"""The page of `check`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import sympy as sp

from convexsym.convexity import Claim, Convexity
from convexsym.convexity.witnesses import Witness
from convexsym.expr.conditions import AllOf, conjuncts
from convexsym.expr.linear import literal
from convexsym.expr.printing import chained
from convexsym.expr.sentences import Proof, renamed, restrict_to_entry, say
from convexsym.expr.shapes import shape_of, symbol, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts, implied
from convexsym.report.document import Paragraph, Section, outline, row, section
from convexsym.report.pages.common import Part, applied, conditions_row, equation, letter, stated, verdict
from convexsym.syntax import tree as t

_PROOF_LINES = 14
_LARGEST_DENOMINATOR = 20
_ARTICLES = {"LP": "an", "SOCP": "an", "SDP": "an"}


def convexity_section(result: Convexity, steps: bool, brief: bool = False, asked: str | None = None) -> Section:
    most = None if steps else _PROOF_LINES // 2 if brief else _PROOF_LINES
    parts: list[Part] = [*build_verdicts(result)]
    problem = result.problem
    declared = Facts((*problem.assumptions, *problem.domain), frozenset(problem.sizes))
    natural = [c for c in result.domain if c not in problem.domain and not implied(c, declared, quick=True)]
    parts.append(say("It is defined where {}.", chained(natural)) if natural else None)
    parts += [*_regions(result), *_form(result)]
    if asked and result.test != asked and any(claim.proof for _, claim in _claims(result)):
        parts.append(say("The test asked for ({}) did not settle it, so the proof goes by another route.", asked))
    explained = _explained(result, steps)
    parts += (part for word, claim in explained for part in _evidence(word, claim, most, problem))
    # Two claims that are unknown may have one reason.
    parts += dict.fromkeys(stated(claim.reason) for _, claim in explained if claim.holds == "unknown")
    if not brief or result.kind == "function":
        parts += _moduli(result, steps)
    if steps:
        parts += _derivatives(result)
    return section("Convexity", parts)


def _claims(result: Convexity) -> list[tuple[str, Claim]]:
    return [("convex", result.convex), *([("concave", result.concave)] if result.concave else [])]


def build_verdicts(result: Convexity) -> Iterator[Paragraph]:
    subject, claims = f"The {result.kind} is", _claims(result)
    answers = [claim.holds for _, claim in claims]
    # A counterexample fixes the parameters, so it refutes the claim for those values only.
    has_parameters = bool(result.problem.parameters)
    if answers == ["yes", "yes"]:
        yield verdict("yes", f"{subject} both convex and concave.")
    elif answers == ["no", "no"] and not has_parameters:
        yield verdict("no", f"{subject} neither convex nor concave.")
    elif sorted(answers) == ["no", "yes"] and not has_parameters:
        yield verdict(
            "yes", f"{subject} {'convex, and not concave' if answers[0] == 'yes' else 'concave, and not convex'}."
        )
    else:
        for word, claim in sorted(claims, key=lambda pair: pair[1].holds in ("no", "unknown")):
            if claim.holds == "depends":
                yield verdict("depends", f"{subject} {word} if{' and only if' * bool(claim.exact)} {{}}.", claim.when)
            elif claim.holds == "unknown":
                yield verdict("unknown", f"It is not known whether the {result.kind} is {word}.")
            else:
                some = " for some values of the parameters" * (claim.holds == "no" and has_parameters)
                yield verdict(claim.holds, f"{subject} {'not ' * (claim.holds == 'no')}{word}{some}.")
            subject = "It is"


def _explained(result: Convexity, steps: bool) -> list[tuple[str, Claim]]:
    """That a convex function is not concave needs no witness, and a broken domain only one."""
    claims = _claims(result)
    if result.concave and result.convex.witness and result.convex.witness.broken and not result.convex.proof:
        return [("convex or concave", result.convex)] if result.concave.holds == "no" else claims
    proved = [(word, claim) for word, claim in claims if claim.proof]
    return proved[: 1 if all(c.holds == "yes" for _, c in proved) else 2] if proved and not steps else claims


def _form(result: Convexity) -> Iterator[Part]:
    form, kind = result.standard_form, result.problem_class
    if result.fault and result.convex.holds != "yes":
        yield say("At fault: {}.", result.fault.reason)
    elif form and form.holds:
        named = f"{_ARTICLES.get(kind.name, 'a')} {kind.name}" if kind else ""
        how = f", and {named} as written" if kind and kind.as_written else f", and can be written as {named}"
        yield say(f"It is in standard form{how if kind else ''}.")
    elif form and form.fault and result.convex.holds == "yes":
        yield say("It is not shown to be in standard form as written: {}.", form.fault.reason)
    if result.keep_as_domain:
        yield say("Keeping {} as a domain line puts it in standard form.", chained(result.keep_as_domain))


def _regions(result: Convexity) -> Iterator[Part]:
    known = [part for part in result.regions if part.curvature != "unknown"]
    yield say("On parts of its domain it is:") if known else None
    for part in known:
        exact = AllOf(*part.where)
        # A rounded end is a rational with a power of ten below, and reads best as the decimal that it is.
        decimals = {n: sp.Float(n, 12) for n in exact.atoms(sp.Rational) if part.approximate and 10**12 % n.q == 0}
        where = chained(conjuncts(exact.xreplace({n: d for n, d in decimals.items() if n.q > _LARGEST_DENOMINATOR})))
        yield row(part.curvature, *where, note=say("(rounded inwards)") if part.approximate else None)


def _moduli(result: Convexity, steps: bool) -> Iterator[Part]:
    if (moduli := result.moduli) is None:
        return
    word = "convex" if result.convex.holds == "yes" else "concave"
    subject = "The objective" if result.kind == "problem" else "It"
    if moduli.strong is not None and moduli.strong != 0:
        proviso = "" if moduli.strict else ", if that is positive"
        yield say(f"{subject} is strongly {word} with modulus {{}}{proviso}.", moduli.strong)
    elif moduli.strict:
        yield say(f"{subject} is strictly {word}.")
    if moduli.lipschitz is not None and moduli.lipschitz != 0:
        ratio = moduli.condition_number
        lead = ", and" if moduli.strict else "; if the modulus is positive,"
        bound = (
            ""
            if ratio is None
            else say("{} the condition number is {}{}", lead, "at most " * (not moduli.sharp), ratio)
        )
        yield say("Its gradient is Lipschitz with constant {}{}.", moduli.lipschitz, bound)
    yield from map(outline, moduli.proofs if steps else ())


def _index_placeholders(proof: Proof, arrays: Mapping[sp.Expr, sp.Expr]) -> Proof:
    """A rule for a sum over entries gives a generic entry the name of its array. `arrays` maps the one to the other."""
    statement = proof.statement
    used = {name for part in statement.parts() if isinstance(part, sp.Basic) for name in symbols_of(part)}
    shapes = {shape_of(arrays[name]) for name in used if name in arrays}
    if len(shapes) == 1 and not any(map(shape_of, used)):
        statement = restrict_to_entry(renamed(statement, arrays), len(shapes.pop()))
    return Proof(proof.rule, statement, tuple(_index_placeholders(premise, arrays) for premise in proof.premises))


def _evidence(word: str, claim: Claim, most: int | None, problem: Problem) -> Iterator[Part]:
    if claim.proof:
        arrays = {symbol(name.name): name for name in (*problem.variables, *problem.parameters) if shape_of(name)}
        proof = _index_placeholders(claim.proof, arrays) if arrays else claim.proof
        shown = outline(proof, most)
        yield say(f"Proof that it is {word} under that condition:") if claim.holds == "depends" else None
        yield shown
        yield say("The option --steps shows the whole proof.") if shown != outline(proof) else None
    if claim.witness and (not claim.proof or most is None):
        yield from _witness(word, claim.witness)


def _witness(word: str, witness: Witness) -> Iterator[Part]:
    yield say(f"A counterexample to being {word}:")
    examples = [equation(t.Call(name, (t.Name("u"),)), value) for name, value in witness.functions.items()]
    if witness.data or examples:
        yield row("with", *_values(witness.data), *examples)
    yield row("first point", *_values(witness.a))
    yield row("second point", *_values(witness.b))
    yield row("mixture", *_values(witness.mixture), note=say("weights {} and {}", witness.theta, 1 - witness.theta))
    yield stated(witness.reason)


def _values(point: Mapping[str, Any]) -> list[t.Tree]:
    return [equation(t.Name(name), literal(value)) for name, value in point.items()]


def _derivatives(result: Convexity) -> Iterator[Part]:
    problem: Problem = result.problem
    name = letter(problem, "f", "h", "phi")
    if result.gradient is not None:
        yield row("gradient", equation(applied(f"{name}.gradient", problem.variables), result.gradient))
    elif result.gradients:
        yield from (row("gradient", slope, note=say("in {}", v)) for v, slope in result.gradients.items())
    if result.hessian is not None:
        yield row("Hessian", equation(applied(f"{name}.hessian", problem.variables), result.hessian))
    derivatives = (*(result.gradients or {}).values(), *([] if result.hessian is None else [result.hessian]))
    domain = conjuncts(*(condition for formula in derivatives for condition in natural_domain(formula)))
    yield conditions_row("valid where", (c for c in domain if not implied(c, problem.domain_facts, quick=True)))
