"""Sparse graphs that link each row to those near it."""
