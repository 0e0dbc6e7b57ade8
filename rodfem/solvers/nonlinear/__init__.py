"""Equilibria, by Newton's method and by homotopy."""
