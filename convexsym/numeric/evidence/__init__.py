"""What stands behind a status other than plain convergence: limits along paths, conflicts, saddles."""
