"""The true string."""
