"""The mission queue: goals and trees that wait with a priority, a start time or a cron schedule."""
