"""The personal agent: one loop for every trigger."""
