"""Reading a skorch network that a user has built: its description, and its gradient."""
