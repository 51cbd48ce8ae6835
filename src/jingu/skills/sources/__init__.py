"""A version's text and files: what can be run, and which paths it may have."""
