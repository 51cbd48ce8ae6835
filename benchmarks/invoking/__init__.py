"""The invocation benchmark."""
