"""Structured matrices, and the Newton systems made of them."""
