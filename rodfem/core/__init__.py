"""Unknowns, terms, components and their system. Nothing here knows a rod."""
