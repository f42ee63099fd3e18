"""The public estimators: scikit-learn wiring and input checks, no mathematics."""
