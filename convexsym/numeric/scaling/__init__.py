"""The natural units of a program, and the change of coordinates that makes them 1."""
