"""Generators, pools and arms, and the evidence that they give. None of it needs MLflow, DVC or Optuna."""
