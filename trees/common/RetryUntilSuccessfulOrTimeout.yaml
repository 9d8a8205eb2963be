name: RetryUntilSuccessfulOrTimeout
description: Runs its child until that succeeds. Cancels it and fails once num_seconds have elapsed.
phrase: keep trying this for up to {num_seconds}
inputs:
  child: node
  num_seconds: {type: number, min: 0, units: s}
root:
  timeout:
    seconds: $num_seconds
    do:
      retry: {times: forever, do: {run: $child}}
