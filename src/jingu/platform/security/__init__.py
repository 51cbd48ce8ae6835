"""Secrets, their masking, and the audit log."""
