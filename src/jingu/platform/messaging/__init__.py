"""What Jingu says to the owner and asks of them, whatever the channel."""
