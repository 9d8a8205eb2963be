description: Go to a room, and say which of the expected people are not there.
phrase: say which of {expected} are not in {room}
inputs:
  room: room
  expected: {type: list, items: string, max_items: 20}
outputs: [missing]
root:
  sequence:
    - go_to: {room: $room}
    - {detect_people: {}, as: seen}
    - let: {missing: "${[name for name in expected if name not in seen.names]}"}
    - if:
        condition: len(missing) == 0
        then: {say: {text: Everyone is here.}}
        else: {say: {text: "Missing: ${join(missing, ', ')}."}}
