"""The agent for editors, over the Agent Client Protocol. It only calls the server's REST routes."""
