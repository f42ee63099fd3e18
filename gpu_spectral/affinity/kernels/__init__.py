"""Graphs that weigh every pair of rows."""
