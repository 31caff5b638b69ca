"""Applies decisions: finds the exact values that leave a run."""
