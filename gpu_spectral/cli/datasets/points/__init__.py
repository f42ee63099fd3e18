"""Rows of features."""
