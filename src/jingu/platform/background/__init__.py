"""Work that outlives a request: stored jobs, leases, the schedule and supervised tasks."""
