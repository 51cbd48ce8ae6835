"""What every other part stands on: settings, store, models, jobs, outbox, decisions, vault, audit."""
