"""Conditions on the parameters and sizes. `finding` lists the methods."""
