name: grasp
description: Pick up an object, trying again from the side after a miss.
phrase: pick up the [{color} ]{label}
inputs:
  label: {type: string, description: What kind of object it is.}
  color: optional_string
outputs:
  object_id: $object.object_id
examples:
  - {goal: Pick up the green apple, inputs: {label: apple, color: green}}
root:
  sequence:
    - detect_object: {label: $label, color: $color}
      as: object
      why: The arm needs to know where the object is.
    - fallback:
        - pick: {object_id: $object.object_id}
          why: A grasp from above suits most objects.
        - sequence:
            - detect_object: {label: $label, color: $color}
              as: object
              why: A missed grasp may have moved it.
            - pick: {object_id: $object.object_id, grasp_hint: side}
              why: The grasp from above missed.
