"""Cases: written by the owner, read from tables, or made from feedback on a run."""
