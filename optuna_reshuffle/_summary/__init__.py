"""What is said about a result, be it a winner or an ensemble, and how it is shown."""
