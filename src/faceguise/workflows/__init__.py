"""Whole jobs built from the floors below. None needs MLflow, DVC or Optuna."""
