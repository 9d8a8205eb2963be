name: patrol
description: Visit places in order, for a number of rounds.
phrase: patrol {places}[ for {rounds} rounds]
inputs:
  places: {type: list, items: place, max_items: 8}
  rounds: {type: integer, min: 1, max: 10, default: 1}
examples:
  - {goal: Make two rounds of the office and the kitchen, inputs: {places: [office, kitchen], rounds: 2}}
root:
  repeat:
    times: $rounds
    do:
      for_each:
        item: place
        in: $places
        do:
          retry: {times: 3, do: {navigate: {location: $place}}}
