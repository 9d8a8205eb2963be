description: Search rooms in turn, and stay where the person is. Fails if they are in none.
phrase: search {rooms} for {person}
inputs:
  person: string
  rooms: {type: list, items: room, max_items: 6}
root:
  sequence:
    - let: {found: false}
    - for_each:
        item: room
        in: $rooms
        until: found
        do:
          sequence:
            - go_to: {room: $room}
            - {detect_people: {}, as: seen}
            - let: {found: "${person in seen.names}"}
    - check: found
    - say: {text: "Hello, ${person}."}
