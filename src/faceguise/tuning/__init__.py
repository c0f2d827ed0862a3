"""Optuna sweeps."""
