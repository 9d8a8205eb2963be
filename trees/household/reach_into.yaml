name: reach_into
description: Go to a piece of furniture, and open it if it is closed.
phrase: go to {furniture} and open it if it is closed
inputs:
  furniture: {type: place, enum: [table, desk, fridge, pantry, bin, dumpster]}
root:
  sequence:
    - retry: {times: 3, do: {navigate: {location: $furniture}}}
    - retry: {times: 3, do: {achieve: "open[at]"}}
      why: Nothing can be seen or reached behind a closed door.
