"""Whole fits on the CPU, beside their peers."""
