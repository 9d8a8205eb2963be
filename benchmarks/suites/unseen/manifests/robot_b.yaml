description: A feed cart in a horse barn. It serves feed, hay, water and bedding to the stalls, and sweeps the floors.

types:
  location:
    - {name: stall_1, aliases: [Biscuit]}
    - {name: stall_2, aliases: [Duchess]}
    - {name: stall_3, aliases: [Pepper]}
    - {name: stall_4, aliases: [Monty]}
    - {name: stall_5, aliases: [Willow]}
    - {name: feed_room, aliases: [feed store]}
    - tack_room
    - {name: wash_bay, aliases: [wash box]}
    - {name: parking_bay, aliases: [charger]}
  feed:
    - oats
    - {name: pellets, aliases: [pony nuts]}
    - {name: senior_mix, aliases: [veteran mix]}
    - {name: beet_pulp, aliases: [sugar beet]}

state:
  at: {type: location, initial: parking_bay}
  barn_temperature: {type: number, units: degC, initial: 18, topic: /barn/temperature}
  hopper_level: {type: number, units: "%", min: 0, max: 100, initial: 70, topic: /cart/hopper_level}
  barn_door_open: {type: boolean, initial: false, topic: /barn/door_open}

capabilities:
  - {id: fan_power, description: Power of the barn fans., type: number, units: "%", min: 0, max: 100, initial: 0, topic: /barn/fan_power}
  - {id: barn_lights, description: Whether the barn lights are on., type: boolean, initial: true, topic: /barn/lights, on_stop: keep}

skills:
  - name: drive_to
    description: Drive to a stall or a room.
    input_schema: {location: location}
    interface: {type: action, name: /cart/drive_to}
    effects: {at: $location}
    resources: [base]
    timeout: 180
  - name: dispense_feed
    description: Pour one meal into a stall's manger. More than 3 kg at a meal can cause colic.
    input_schema:
      stall: location
      feed: feed
      mass: {type: number, units: kg, min: 0.1, max: 3}
    interface: {type: action, name: /cart/dispense_feed}
    preconditions: [at == $stall, hopper_level > 5]
    timeout: 60
  - name: drop_hay
    description: Drop hay into a stall's rack.
    input_schema:
      stall: location
      mass: {type: number, units: kg, min: 0.5, max: 10}
    interface: {type: action, name: /cart/drop_hay}
    preconditions: [at == $stall]
    timeout: 90
  - name: add_water
    description: Add water to a stall's trough, which holds 40 litres.
    input_schema:
      stall: location
      volume: {type: number, units: L, min: 1, max: 40}
    interface: {type: action, name: /cart/add_water}
    preconditions: [at == $stall]
    timeout: 180
  - name: spread_bedding
    description: Spread wood shavings in a stall.
    input_schema:
      stall: location
      bales: {type: integer, min: 1, max: 6}
    interface: {type: action, name: /cart/spread_bedding}
    preconditions: [at == $stall]
    timeout: 300
  - name: sweep
    description: Sweep the floor of a stall or a room.
    input_schema: {location: location}
    interface: {type: action, name: /cart/sweep}
    preconditions: [at == $location]
    resources: [base]
    timeout: 600
  - name: read_trough
    description: Read how much water is in a stall's trough. Works from anywhere.
    input_schema: {stall: location}
    output_schema: {volume: {type: number, units: L, min: 0, max: 40}}
    interface: {type: service, name: /barn/read_trough}
    timeout: 5
  - name: refill_hopper
    description: Refill the cart's feed hopper in the feed room.
    interface: {type: action, name: /cart/refill_hopper}
    preconditions: [at == 'feed_room']
    effects: {hopper_level: 100}
    timeout: 300
  - name: send_text
    description: Text the yard manager, who gives the orders.
    input_schema: {message: string}
    interface: {type: service, name: /barn/send_text}
    timeout: 10

limits: {max_calls: 60}
