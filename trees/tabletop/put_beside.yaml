name: put_beside
description: Move an object to a spot next to another one, or onto it.
phrase: put the [{color} ]{label} {relation} the [{reference_color} ]{reference}
inputs:
  label: {type: string, description: What to move.}
  relation: relation
  reference: {type: string, description: What to put it by.}
  color: optional_string
  reference_color: optional_string
examples:
  - {goal: Set the phone down behind the book, inputs: {label: phone, relation: behind, reference: book}}
  - goal: Take the green apple and leave it in front of the bowl
    inputs: {label: apple, relation: in_front_of, reference: bowl, color: green}
root:
  sequence:
    - detect_object: {label: $reference, color: $reference_color}
      as: landmark
      why: If it is missing, nothing should be picked up.
    - grasp: {label: $label, color: $color}
    - retry:
        times: 3
        do:
          place: {reference_object_id: $landmark.object_id, relation: $relation}
      why: The object stays in the gripper if placing fails.
