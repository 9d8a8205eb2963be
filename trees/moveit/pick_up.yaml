name: pick_up
description: Find one object of a class, pick it up and keep holding it.
phrase: pick up one {label}[ seen from the {source} posture]
inputs:
  label: object_class
  source: {type: posture, default: ready, description: Where it is.}
examples:
  - {goal: Pick up a cup, inputs: {label: cup}}
root:
  sequence:
    - find_objects: {label: $label, source: $source}
      as: found
    - grasp_at: {pose: "${found.poses[0]}"}
