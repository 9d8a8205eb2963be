name: move_all
description: Pick up every object of a class, one at a time, and put each in a place.
phrase: move every {label}[ seen from the {source} posture] to {place}
inputs:
  label: object_class
  source: {type: posture, default: ready, description: Where they are.}
  place: place
examples:
  - {goal: Clear all the cups from the table onto the tray, inputs: {label: cup, source: ready, place: tray}}
root:
  sequence:
    - find_objects: {label: $label, source: $source}
      as: found
    - for_each:
        item: pose
        in: $found.poses
        do:
          sequence:
            - grasp_at: {pose: $pose}
            - put_down: {place: $place}
