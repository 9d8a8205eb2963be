name: find_objects
description: Look for the objects of a class. It fails if there is none.
phrase: look for every {label}[ from the {source} posture]
inputs:
  label: object_class
  source: {type: posture, default: ready, description: Where to look.}
outputs:
  poses: $poses
examples:
  - {goal: See whether there is a bottle on the shelf, inputs: {label: bottle, source: shelf}}
root:
  sequence:
    - move_arm: {posture: $source}
    - wait: 1
      why: Detections from before the arm stopped are then stale.
    - let: {poses: "${[each.pose for each in detections if each.label == $label and each.score >= 0.5]}"}
    - check: len($poses) > 0
      why: The camera must see at least one.
