"""Reads a question for the prover from a text in the problem language."""

from convexsym.model.reading import read


def question(text):
    """The last line is the claim; the lines before it declare names and state facts."""
    problem = read(text)
    *facts, claim = (constraint.condition for constraint in problem.constraints)
    return claim, problem.domain_facts.given(*facts)
