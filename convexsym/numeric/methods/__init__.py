"""The iterative methods. Each takes a program and a `Run`, and returns an `Outcome`."""
