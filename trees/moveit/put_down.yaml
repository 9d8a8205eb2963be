name: put_down
description: Put the object that the gripper holds in a place.
phrase: put what I hold down at {place}
inputs:
  place: place
examples:
  - {goal: Put what you are holding on the tray, inputs: {place: tray}}
root:
  sequence:
    - check: holding
    - move_tool_over: {place: $place}
    - open_gripper: {}
