name: deliver
description: Carry the held item to a piece of furniture and put it down.
phrase: carry what I hold to {destination}
inputs:
  destination: {type: place, enum: [table, desk, fridge, pantry, bin, dumpster]}
examples:
  - Leave what you are holding on the desk
root:
  sequence:
    - retry: {times: 3, do: {navigate: {location: $destination}}}
    - retry: {times: 3, do: {place: {location: $destination}}}
      why: The item stays in the gripper if placing fails.
