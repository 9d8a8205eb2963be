"""Static reasoning about calls and conditions, independent of the current state."""
