"""Labels for rows that are not nodes of the graph."""
