"""Solutions on meshes that are refined until they meet a tolerance."""
