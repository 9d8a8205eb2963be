description: A driverless forklift in a small warehouse.

types:
  station:
    - {name: receiving, aliases: [inbound, goods in]}
    - {name: shipping, aliases: [outbound, goods out]}
    - rack_a
    - rack_b
    - rack_c
    - {name: charging_bay, aliases: [charger]}

zones:
  floor: {frame: map, x: [0, 40], y: [0, 20]}
  walkway: {frame: map, x: [0, 40], y: [18, 20], forbidden: true}

state:
  station: {type: optional_station, initial: charging_bay}
  loaded: {type: boolean, initial: false}
  has_pallet:
    type: boolean
    per: station
    initial: {receiving: true, shipping: false, rack_a: true, rack_b: false, rack_c: false, charging_bay: false}
  charge_level: {type: number, units: "%", initial: 70, topic: /forklift/charge_level, max_age: 10}

capabilities:
  - {id: fork_height, description: Height of the forks., type: number, min: 0.1, max: 3, max_delta: 1, units: m, initial: 0.1, topic: /forklift/fork_height}
  - {id: speed_limit, description: Top driving speed., type: number, min: 0.2, max: 2, units: m/s, initial: 1, topic: /forklift/speed_limit}
  - {id: warning_light, description: The flashing light on the roof., type: boolean, initial: false, topic: /forklift/warning_light}

skills:
  - name: drive
    description: Drive to a station. The forks must be low.
    input_schema: {to: station}
    interface: {type: action, name: /forklift/drive}
    preconditions: [fork_height <= 0.3]
    effects: {station: $to}
    resources: [chassis]
    timeout: 180
  - name: drive_to_point
    description: Drive to coordinates on the floor.
    input_schema: {point: pose}
    interface: {type: action, name: /forklift/drive_to_point}
    preconditions: [fork_height <= 0.3]
    effects: {station: null}
    resources: [chassis]
    timeout: 180
    safety_limits: {workspace: floor}
  - name: lift_pallet
    description: Take the pallet at a station onto the forks.
    input_schema: {source: station}
    interface: {type: action, name: /forklift/lift_pallet}
    preconditions: [not loaded, station == $source, "has_pallet[$source]"]
    effects: {loaded: true, "has_pallet[$source]": false}
    on_failure: {loaded: unchanged, "has_pallet[$source]": unchanged}
    resources: [chassis]
    timeout: 60
  - name: drop_pallet
    description: Set the pallet down at a free station.
    input_schema: {destination: station}
    interface: {type: action, name: /forklift/drop_pallet}
    preconditions: [loaded, station == $destination, "not has_pallet[$destination]"]
    effects: {loaded: false, "has_pallet[$destination]": true}
    on_failure: {loaded: unchanged, "has_pallet[$destination]": unchanged}
    resources: [chassis]
    timeout: 60
  - name: scan_label
    description: Read the barcode of the pallet at a station.
    input_schema: {where: station}
    output_schema: {barcode: {type: string, example: PAL-0042}}
    interface: {type: service, name: /forklift/scan_label}
    preconditions: [station == $where]
    timeout: 5
  - name: honk
    description: Sound the horn once.
    interface: {type: service, name: /forklift/honk}
    timeout: 2
  - name: announce
    description: Say something over the loudspeaker.
    input_schema: {text: string}
    interface: {type: service, name: /forklift/announce}
    timeout: 20
  - name: recharge
    description: Charge the battery.
    interface: {type: action, name: /forklift/recharge}
    preconditions: [station == 'charging_bay', not loaded]
    effects: {charge_level: 100}
    resources: [chassis]
    timeout: 3600
