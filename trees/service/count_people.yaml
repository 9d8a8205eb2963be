description: Visit rooms, and report how many people are in them.
phrase: count the people in {rooms}
inputs:
  rooms: {type: list, items: room, max_items: 6}
outputs: [total]
root:
  sequence:
    - let: {start: "${at}", total: 0}
    - for_each:
        item: room
        in: $rooms
        do:
          sequence:
            - go_to: {room: $room}
            - {detect_people: {}, as: seen}
            - let: {total: "${total + len(seen.names)}"}
    - go_to: {room: $start}
    - say: {text: "People in ${join(rooms, ', ')}: ${total}."}
