description: Take the tray to a room, wait for the button, and return. Fails if nobody confirms.
phrase: take my tray to {room} and come back
inputs:
  room: room
  timeout: {type: number, units: s, min: 1, max: 600, default: 120}
root:
  sequence:
    - let: {start: "${at}"}
    - ensure:
        do:
          sequence:
            - go_to: {room: $room}
            - say: {text: "Please take your delivery, then press my button."}
            - wait_until: {condition: button, timeout: $timeout}
            - say: {text: Thank you.}
        finally: {go_to: {room: $start}}
