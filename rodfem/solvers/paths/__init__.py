"""Equilibria along a parameter."""
