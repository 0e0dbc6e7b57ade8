"""What the user states: curves, sections, rods, supports, loads and problems."""
