"""What a running skill may do outside the sandbox: HTTP, models, state, notifications and other skills."""
