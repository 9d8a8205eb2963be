name: fetch
description: Move an item from one piece of furniture to another.
phrase: bring {item} from {source} to {destination}
inputs:
  item: item
  source: &furniture {type: place, enum: [table, desk, fridge, pantry, bin, dumpster]}
  destination: *furniture
examples:
  - {goal: Bring the bread from the pantry to the desk, inputs: {item: bread, source: pantry, destination: desk}}
root:
  sequence:
    - fallback:
        - check: open[$destination]
        - reach_into: {furniture: $destination}
      why: Opening takes an empty gripper, so it comes before the pick.
    - collect: {item: $item, source: $source}
    - deliver: {destination: $destination}
