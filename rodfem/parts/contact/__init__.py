"""Planes and pulleys, with friction."""
