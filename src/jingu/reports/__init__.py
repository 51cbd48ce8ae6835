"""What the owner is told: the digest and the replies to it, the weekly report, traces and the checkup."""
