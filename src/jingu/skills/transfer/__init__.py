"""Skills as folders in the Agent Skills format: their files, and import and export."""
