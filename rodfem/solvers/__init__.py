"""Numerical methods for a system of the core. Nothing here knows a rod."""
