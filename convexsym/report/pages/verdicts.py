"""Sections that hold only verdicts, and so print quickly however large the problem is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from convexsym.expr.sentences import Sentence, say
from convexsym.report.document import Section, section
from convexsym.report.pages.common import stated, verdict
from convexsym.report.pages.convexity import build_verdicts
from convexsym.report.pages.duality import AGREEMENT_VERDICTS, describe_strong_duality
from convexsym.report.pages.kkt import CANDIDATE_VERDICTS

if TYPE_CHECKING:
    from convexsym.convexity import Convexity
    from convexsym.duality.duals import Comparison, Dual
    from convexsym.duality.kkt import KKT


def build_unknown_section(heading: str, reason: Sentence) -> Section:
    return section(heading, [verdict("unknown", "The answer is unknown."), stated(reason)])


def build_convexity_verdict_section(heading: str, convexity: Convexity) -> Section:
    return section(heading, build_verdicts(convexity))


def build_closed_form_section(heading: str, is_found: bool) -> Section:
    return section(heading, [_describe_closed_form(is_found)])


def build_dual_verdict_section(heading: str, dual: Dual) -> Section:
    strong_duality_verdict = next(describe_strong_duality(dual.strong_duality))
    return section(heading, [_describe_closed_form(dual.problem is not None), strong_duality_verdict])


def build_comparison_verdict_section(heading: str, comparison: Comparison) -> Section:
    return section(heading, [verdict(comparison.agrees, AGREEMENT_VERDICTS[comparison.agrees])])


def build_kkt_verdict_section(heading: str, kkt: KKT) -> Section:
    candidate_verdict = (
        None if kkt.candidate is None else verdict(kkt.candidate.holds, CANDIDATE_VERDICTS[kkt.candidate.holds])
    )
    return section(heading, [_describe_closed_form(bool(kkt.solutions)), candidate_verdict])


def _describe_closed_form(is_found: bool) -> Sentence:
    return say("A closed form was found." if is_found else "No closed form was found.")
