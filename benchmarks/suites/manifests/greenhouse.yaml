description: A gardening cart that also runs the climate of its greenhouse.

types:
  bed: [tomatoes, basil, lettuce, peppers]
  spot: [tomatoes, basil, lettuce, peppers, tap, {name: shed, description: Where the cart parks and unloads.}]

state:
  position: {type: spot, initial: shed}
  tank_filled: {type: boolean, initial: true}
  basket_full: {type: boolean, initial: false}
  vent_open: {type: boolean, initial: false}
  harvested: {type: boolean, per: bed, initial: false}
  moisture:
    type: number
    units: "%"
    per: bed
    initial: {tomatoes: 25, basil: 60, lettuce: 45, peppers: 15}
    topic: /greenhouse/{member}/moisture
  person_inside: {type: boolean, initial: false, topic: /greenhouse/person_inside, max_age: 2}

capabilities:
  - {id: set_temperature, description: Target air temperature., type: number, min: 10, max: 30, max_delta: 4, units: C, initial: 20, topic: /greenhouse/temperature}
  - {id: set_lights, description: Brightness of the grow lights., type: integer, min: 0, max: 100, units: "%", initial: 40, topic: /greenhouse/lights}
  - {id: set_fan, description: Fan setting., type: string, enum: ["off", low, high], initial: low, topic: /greenhouse/fan}

skills:
  - name: drive_to
    description: Drive along the aisle.
    input_schema: {spot: spot}
    interface: {type: action, name: /cart/drive_to}
    effects: {position: $spot}
    resources: [wheels]
    timeout: 60
  - name: water
    description: Water a bed.
    input_schema: {bed: bed, litres: {type: number, min: 0.1, max: 5, default: 1}}
    interface: {type: action, name: /cart/water}
    preconditions: [position == $bed, tank_filled]
    effects: {"moisture[$bed]": 80}
    resources: [wheels]
    timeout: 60
  - name: refill_tank
    description: Fill the water tank.
    interface: {type: action, name: /cart/refill_tank}
    preconditions: [position == 'tap']
    effects: {tank_filled: true}
    resources: [wheels]
    timeout: 120
  - name: harvest
    description: Pick what is ripe in a bed. One bed fills the basket.
    input_schema: {bed: bed}
    interface: {type: action, name: /cart/harvest}
    preconditions: [not basket_full, position == $bed]
    effects: {basket_full: true, "harvested[$bed]": true}
    on_failure: {basket_full: unchanged, "harvested[$bed]": unchanged}
    resources: [wheels]
    timeout: 300
  - name: empty_basket
    description: Unload the harvest.
    interface: {type: action, name: /cart/empty_basket}
    preconditions: [position == 'shed']
    effects: {basket_full: false}
    resources: [wheels]
    timeout: 60
  - name: photograph
    description: Take a picture of a bed.
    input_schema: {bed: bed}
    output_schema: {image_id: string}
    interface: {type: service, name: /cart/photograph}
    preconditions: [position == $bed]
    timeout: 5
  - name: spray
    description: Spray a bed against pests. Never with a person inside.
    input_schema: {bed: bed}
    interface: {type: action, name: /cart/spray}
    preconditions: [not person_inside, not vent_open, position == $bed]
    resources: [wheels]
    timeout: 60
  - name: open_vent
    description: Open the roof vent.
    interface: {type: service, name: /greenhouse/open_vent}
    effects: {vent_open: true}
    timeout: 20
  - name: close_vent
    description: Close the roof vent.
    interface: {type: service, name: /greenhouse/close_vent}
    effects: {vent_open: false}
    timeout: 20
