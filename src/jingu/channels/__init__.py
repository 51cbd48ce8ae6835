"""Ways to reach the owner. A channel carries messages and knows nothing of their meaning."""
