"""The default rule, and choosing the number of clusters."""
