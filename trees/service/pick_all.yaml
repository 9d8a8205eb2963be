description: Load every box of one class in a room.
phrase: load every {label} box in {room}
inputs:
  room: room
  label: string
root:
  sequence:
    - go_to: {room: $room}
    - {detect_boxes: {}, as: seen}
    - let: {matching: "${[box for box in seen.boxes if box.label == label]}"}
    - for_each:
        item: box
        in: $matching
        do:
          retry: {times: 2, do: {pick_box: {box_id: $box.id}}}
    - say: {text: "Boxes of ${label} loaded: ${len(matching)}."}
