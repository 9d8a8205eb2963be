description: Drive to a room, and recover once from a blocked path or a closed door.
phrase: drive to {room} and get past a blocked path or a closed door
inputs:
  room: room
root:
  fallback:
    - go_to: {room: $room}
    - sequence:
        - fallback:
            - sequence:
                - check: last_failure.code == 'path_blocked'
                - wait: 10
            - sequence:
                - check: last_failure.code == 'door_closed'
                - say: {text: "Please open the door, then press my button."}
                - wait_until: {condition: button, timeout: 1 min}
          why: Any other error, such as a motor fault, is not retried.
        - go_to: {room: $room}
