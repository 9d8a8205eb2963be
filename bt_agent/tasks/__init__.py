"""Tasks: their admission, approval, execution and results, and the signal handlers that stop them."""
