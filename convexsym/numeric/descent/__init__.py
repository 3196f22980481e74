"""First-order methods, as pairings of a direction, a rule for the step and a source of gradients."""
