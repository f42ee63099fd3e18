"""The published rules, one a file."""
