name: search
description: Look for an item in several pieces of furniture in turn, and stay where it is found.
phrase: search {places} for {item}
inputs:
  item: item
  places: {type: list, items: {type: place, enum: [table, desk, fridge, pantry, bin, dumpster]}, max_items: 6}
examples:
  - {goal: "Look for the butter on the table, then in the fridge", inputs: {item: butter, places: [table, fridge]}}
root:
  # for_each ends at the first failure, so the two inverts make it end at the first success.
  invert:
    for_each:
      item: place
      in: $places
      do:
        invert:
          sequence:
            - reach_into: {furniture: $place}
            - detect: {object: $item, location: $place}
  why: Stops at the first place that has it.
