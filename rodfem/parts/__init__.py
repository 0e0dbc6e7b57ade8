"""A component for each thing in a problem."""
