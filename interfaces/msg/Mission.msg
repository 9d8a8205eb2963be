# An entry of an agent's queue.
string id
string title  # the goal, or the tree's label
int32 priority
string status  # running, suspended, queued, scheduled or held; once finished, cancelled or the status of its run
string start_at  # ISO 8601: its next start, or empty for none
string cron
string schedule  # start_at or cron in words
string requested_by
string reason  # why it is held, or its last result
string trace  # the path of its latest trace
