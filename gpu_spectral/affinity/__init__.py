"""From the input's rows to a graph, by any of the kinds in `kinds.py`."""
