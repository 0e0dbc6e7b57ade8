"""The Cosserat rod."""
