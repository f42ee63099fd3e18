"""Where users' arrays and options come in and results go out, for estimators and functions."""
