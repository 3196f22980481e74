"""The tests that a candidate must pass before it gets a status. No change of units, shift or constant affects them."""
