name: patrol
description: Visit waypoints in order, for a number of rounds.
phrase: patrol {waypoints}[ for {rounds} rounds]
inputs:
  waypoints: {type: list, items: waypoint, max_items: 8}
  rounds: {type: integer, min: 1, max: 10, default: 1}
examples:
  - {goal: Make two rounds of the office and the kitchen, inputs: {waypoints: [office, kitchen], rounds: 2}}
root:
  sequence:
    - achieve: not docked
    - repeat:
        times: $rounds
        do:
          for_each:
            item: waypoint
            in: $waypoints
            do:
              retry: {times: 3, do: {go_to: {waypoint: $waypoint}}}
