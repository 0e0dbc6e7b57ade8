"""What the analyses return. None of it can be changed."""
