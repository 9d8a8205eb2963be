description: Patrol until an hour of the day. After a recharge, go on with the room that was next.
phrase: patrol {rooms} until hour {end_hour}
inputs:
  rooms: {type: list, items: room, max_items: 6}
  end_hour: {type: integer, min: 1, max: 23, default: 18}
root:
  sequence:
    - let: {next: 0}
    - timeout:
        seconds: 24 h
        do:
          reactive_sequence:
            - fallback:
                - check: battery > 20
                - sequence: [{go_to: {room: dock}}, {charge: {}}]
            - while:
                condition: time.hour < end_hour
                do:
                  sequence:
                    - go_to: {room: "${rooms[next]}"}
                    - let: {next: "${(next + 1) % len(rooms)}"}
                    - wait: 5 min
    - go_to: {room: dock}
