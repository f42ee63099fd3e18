"""Whole fits on a GPU, beside their peers."""
