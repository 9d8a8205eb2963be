name: collect
description: Go to a piece of furniture, open it if need be, and pick up an item there.
phrase: collect {item} from {source}
inputs:
  item: item
  source: {type: place, enum: [table, desk, fridge, pantry, bin, dumpster]}
examples:
  - {goal: Take the waste out of the bin, inputs: {item: waste, source: bin}}
root:
  sequence:
    - reach_into: {furniture: $source}
    - retry:
        times: 3
        do:
          sequence:
            - detect: {object: $item, location: $source}
            - pick: {object: $item, location: $source}
      why: A missed grasp may have moved it, so each attempt looks first.
