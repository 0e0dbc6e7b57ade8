"""The user's functions of place, resolved on a mesh."""
