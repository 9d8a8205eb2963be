name: RoundRobin
description: >-
  Nav2's RoundRobin. Runs children until one succeeds, starting after the child that succeeded in the previous call.
  After a failure or a pre-emption, it starts at the first child.
phrase: try these in rotation
inputs:
  children: {type: list, items: node}
  wrap_around: {type: boolean, default: false, description: Whether the first child follows a failure of the last.}
memory:
  next_index: {type: integer, default: 0}
root:
  sequence:
    - let: {index: "${$next_index % len($children)}", next_index: 0}
    - retry:
        times: ${len($children)}
        do:
          sequence:
            - check: $wrap_around or $index < len($children)
            - let: {index: "${$index + 1}"}
            - run: ${$children[($index - 1) % len($children)]}
    - let: {next_index: $index}
