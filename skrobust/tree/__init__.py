"""Robust decision trees."""
