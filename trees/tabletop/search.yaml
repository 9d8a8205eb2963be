name: search
description: Look for an object at several locations in turn, and stay where it is found.
phrase: search {locations} for the [{color} ]{label}
inputs:
  label: string
  locations: {type: list, items: location, max_items: 6}
  color: optional_string
examples:
  - {goal: "Look for the sponge at the table, then at the shelf", inputs: {label: sponge, locations: [table, shelf]}}
root:
  # for_each ends at the first failure, so the two inverts make it end at the first success.
  invert:
    for_each:
      item: location
      in: $locations
      do:
        invert:
          sequence:
            - retry: {times: 3, do: {navigate_to: {location: $location}}}
            - detect_object: {label: $label, color: $color}
  why: Stops at the first location that has it.
