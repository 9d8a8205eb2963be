name: move_one
description: Pick up one object of a class, and put it in a place.
phrase: move one {label}[ seen from the {source} posture] to {place}
inputs:
  label: object_class
  source: {type: posture, default: ready, description: Where it is.}
  place: place
examples:
  - {goal: Take a bottle from the shelf and put it on the tray, inputs: {label: bottle, source: shelf, place: tray}}
root:
  sequence:
    - pick_up: {label: $label, source: $source}
    - put_down: {place: $place}
