"""Seeded random problems that hunt for wrong answers of rodfem. `python -m campaign` runs them."""
