"""States, and their pictures and files."""
