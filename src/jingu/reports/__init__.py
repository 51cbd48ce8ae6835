"""What the owner is told: the digest, and the replies to it."""
