"""The graph through landmarks, which streams its rows."""
