"""Graphs from a matrix that the user supplies: weights or distances."""
