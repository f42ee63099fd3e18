"""Graphs as linear operators: all that solvers, label rules and the tree see of them."""
