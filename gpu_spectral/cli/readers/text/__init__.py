"""Text tables: the layout is judged from the first lines, and Arrow then reads the rest."""
