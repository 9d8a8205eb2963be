robot: cart
description: A cart that carries one load.
types:
  place: [dock, yard, shed, gate]
state:
  at: {type: place, initial: dock}
  loaded: {type: boolean, initial: false}
capabilities:
  - {id: set_speed, type: number, min: 0, max: 1, initial: 0, topic: /cart/speed}
skills:
  - name: drive
    description: Drive to a place.
    input_schema: {to: place}
    interface: {type: action, name: /cart/drive}
    effects: {at: $to}
    cancel_timeout: 0.5
  - name: load
    description: Take the load on board.
    interface: {type: action, name: /cart/load}
    preconditions: [not loaded]
    effects: {loaded: true}
    on_failure: {loaded: unchanged}
    cancel_timeout: 0.5
  - name: unload
    description: Put the load down.
    interface: {type: action, name: /cart/unload}
    preconditions: [loaded]
    effects: {loaded: false}
    cancel_timeout: 0.5
  - name: honk
    description: Sound the horn.
    interface: {type: service, name: /cart/honk}
    cancel_timeout: 0.5
