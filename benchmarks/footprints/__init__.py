"""The footprint benchmark."""
