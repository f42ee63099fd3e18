"""Files that hold a matrix, and perhaps vectors beside it."""
