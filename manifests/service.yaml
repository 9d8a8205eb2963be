robot: service
description: An office robot with a camera, a speaker, a button, and an arm that loads its tray.

types:
  room: [lobby, office, lab, kitchen, store, dock]

state:
  at: {type: room, initial: lobby, description: The last room that the robot reached.}
  button:
    type: boolean
    initial: false
    topic: /service/button
    description: True while someone presses it.
    phrase: my button is pressed
  battery: {type: number, min: 0, max: 100, units: "%", initial: 100, topic: /service/battery, max_age: 5}

skills:
  - name: go_to
    description: Drive to a room. The error codes are path_blocked, door_closed and motor_fault.
    phrase: drive to {room}
    input_schema: {room: room}
    interface: &action {type: action, name: /service/skill, encoding: json}
    effects: {at: $room}
    on_failure: {at: unchanged}
    resources: [base]
    timeout: 300

  - name: charge
    description: Recharge the battery in full.
    phrase: recharge my battery
    interface: *action
    preconditions: [at == 'dock']
    effects: {battery: 100}
    repeatable: true
    resources: [base]
    timeout: 3600

  - name: pick_box
    description: Load a box onto the tray.
    phrase: load {box_id} onto my tray
    input_schema: {box_id: string}
    interface: *action
    resources: [base, arm]
    timeout: 60

  - name: detect_people
    description: Name the people in view.
    phrase: look for people
    output_schema:
      names: {type: list, items: string, max_items: 20, example: [Ann, Bob]}
    interface: &service {type: service, name: /service/query, encoding: json}
    timeout: 5

  - name: detect_boxes
    description: List the boxes in view, each with the class on its label.
    phrase: look for boxes
    output_schema:
      boxes: {type: list, items: {type: object, fields: {id: string, label: string}}, max_items: 10}
    interface: *service
    timeout: 5

  - name: say
    description: Speak a sentence.
    phrase: say {text}
    input_schema: {text: string}
    interface: *service
    timeout: 30

  - name: ask_destination
    description: Ask a visitor where they want to go. Fails if they name no room.
    phrase: ask the visitor where to go
    output_schema: {room: room}
    interface: *service
    timeout: 60
