description: A wheeled rover that inspects an outdoor gas compressor site. Its cameras are on a telescopic mast.

types:
  waypoint:
    - {name: garage, aliases: [base, home]}
    - {name: main_gate, aliases: [gate, entrance]}
    - {name: pump_house, aliases: [pumps]}
    - {name: compressor}
    - {name: transformer, aliases: [substation]}
    - {name: cooling_tower}
    - {name: north_tank, aliases: [tank_1]}
    - {name: south_tank, aliases: [tank_2]}

state:
  at: {type: waypoint, initial: garage, description: The last waypoint reached.}
  battery: {type: number, units: "%", min: 0, max: 100, initial: 82, topic: /battery/percentage}
  methane: {type: number, units: ppm, min: 0, max: 50000, initial: 4, topic: /gas/methane}
  wind_speed: {type: number, units: m/s, min: 0, max: 60, initial: 3, topic: /weather/wind_speed}
  air_temperature: {type: number, units: degC, min: -40, max: 70, initial: 17, topic: /weather/air_temperature}
  noise_level: {type: number, units: dB, min: 0, max: 140, initial: 55, topic: /microphone/level}
  raining: {type: boolean, initial: false, topic: /weather/raining}
  gate_open: {type: boolean, initial: false, topic: /site/main_gate/open}

capabilities:
  - id: cruise_speed
    description: Speed of subsequent drives. Setting it does not move the rover.
    type: number
    units: m/s
    min: 0.1
    max: 2
    initial: 0.8
    on_stop: keep
    topic: /base/cruise_speed
  - id: mast_height
    description: Camera height above the ground. 0.6 is fully lowered.
    type: number
    units: m
    min: 0.6
    max: 2.4
    max_delta: 0.6
    initial: 0.6
    topic: /mast/height
  - id: camera_pan
    description: Camera direction relative to the chassis. Positive is left; 0 is straight ahead.
    type: number
    units: deg
    min: -170
    max: 170
    initial: 0
    topic: /camera/pan
  - id: floodlight
    description: Floodlight brightness. 0 is off.
    type: number
    units: "%"
    min: 0
    max: 100
    initial: 0
    topic: /floodlight/brightness

skills:
  - name: drive_straight
    description: Drive a distance along the current heading. A negative distance reverses.
    input_schema:
      distance: {type: number, units: m, min: -10, max: 30}
    interface: {type: action, name: /base/drive_straight}
    resources: [base]
    timeout: 320
  - name: rotate
    description: Turn on the spot. Positive is left (counterclockwise), negative is right.
    input_schema:
      angle: {type: number, units: deg, min: -360, max: 360}
    interface: {type: action, name: /base/rotate}
    resources: [base]
    timeout: 40
  - name: go_to_waypoint
    description: Follow the site roads to a waypoint. The mast must be at 1.2 m or lower.
    input_schema: {waypoint: waypoint}
    interface: {type: action, name: /navigation/go_to_waypoint}
    preconditions: [mast_height <= 1.2]
    effects: {at: $waypoint}
    resources: [base]
    timeout: 900
  - name: take_photo
    description: Take a colour photo and upload it to the control room.
    input_schema:
      zoom: {type: number, min: 1, max: 20, default: 1}
    interface: {type: action, name: /camera/take_photo}
    resources: [camera]
    timeout: 10
  - name: record_video
    description: Record a clip with sound and upload it to the control room.
    input_schema:
      duration: {type: number, units: s, min: 1, max: 300}
    interface: {type: action, name: /camera/record_video}
    resources: [camera]
    timeout: 320
  - name: measure_surface_temperature
    description: Measure the hottest point of the equipment in view with the thermal camera.
    output_schema:
      temperature: {type: number, units: degC, min: -40, max: 550}
    interface: {type: service, name: /thermal/measure}
    timeout: 5
  - name: read_gauge
    description: Read the pressure dial at the current waypoint.
    output_schema:
      pressure: {type: number, units: bar, min: 0, max: 100}
    interface: {type: service, name: /vision/read_gauge}
    timeout: 10
  - name: sound_horn
    description: Sound the horn once.
    interface: {type: action, name: /horn/sound}
    timeout: 5
  - name: report
    description: Speak an answer or an alert to the operator over the radio.
    input_schema: {message: string}
    interface: {type: service, name: /radio/report}
    timeout: 10

limits: {max_calls: 100, max_duration: forever}
