description: A voice assistant that controls the smart devices of a flat and its robot vacuum.

types:
  room:
    - {name: living_room, aliases: [lounge, sitting room]}
    - kitchen
    - {name: bedroom, aliases: [master bedroom]}
    - {name: kids_room, aliases: [nursery]}
    - {name: office, aliases: [study]}
    - bathroom
    - {name: hallway, aliases: [hall, corridor]}
  door:
    - front_door
    - {name: back_door, aliases: [patio door]}
  appliance:
    - {name: tv, aliases: [television, telly]}
    - fan
    - kettle
    - {name: coffee_maker, aliases: [coffee machine]}
    - humidifier

state:
  brightness: {type: integer, units: "%", min: 0, max: 100, per: room, initial: 50}
  locked: {type: boolean, per: door, initial: false}
  powered: {type: boolean, per: appliance, initial: false}
  vacuum_docked: {type: boolean, initial: true}
  vacuum_battery: {type: number, units: "%", min: 0, max: 100, initial: 85, topic: /vacuum/battery, max_age: 60}
  indoor_temperature: {type: number, units: degC, initial: 20, topic: /climate/temperature, max_age: 300}
  occupied: {type: boolean, per: room, initial: false, topic: "/presence/{member}", max_age: forever}
  washer_running: {type: boolean, initial: false, topic: /washer/running, max_age: forever}

capabilities:
  - id: thermostat
    description: The target temperature of the heating.
    type: number
    units: degC
    min: 10
    max: 28
    initial: 20
    topic: /climate/target
    on_stop: keep

skills:
  - name: set_lights
    description: Set the brightness of a room's lights. 0 is off.
    input_schema:
      room: room
      level: {type: integer, units: "%", min: 0, max: 100}
    interface: {type: service, name: /lights/set}
    effects: {"brightness[$room]": $level}
    timeout: 5
  - name: set_blinds
    description: Move a room's blinds. 0 is closed and 100 is fully open.
    input_schema:
      room: room
      position: {type: integer, units: "%", min: 0, max: 100}
    interface: {type: action, name: /blinds/move}
    timeout: 40
  - name: set_lock
    description: Lock or unlock an outside door.
    input_schema: {door: door, lock: boolean}
    interface: {type: service, name: /locks/set}
    effects: {"locked[$door]": $lock}
    timeout: 10
  - name: switch_appliance
    description: Switch an appliance's smart plug on or off.
    input_schema: {appliance: appliance, power: boolean}
    interface: {type: service, name: /plugs/set}
    effects: {"powered[$appliance]": $power}
    timeout: 5
  - name: play_music
    description: Start playing an artist, a genre or a playlist on a room's speaker.
    input_schema:
      query: string
      room: {type: room, default: living_room}
      volume: {type: integer, units: "%", min: 0, max: 100, default: 35}
    interface: {type: service, name: /media/play}
    resources: [speakers]
    timeout: 10
  - name: stop_music
    description: Stop the music on every speaker.
    interface: {type: service, name: /media/stop}
    resources: [speakers]
    timeout: 5
  - name: clean_room
    description: Send the robot vacuum to clean one room. It stays there afterwards.
    input_schema:
      room: room
      mode: {type: string, enum: [standard, quiet, turbo, mop], default: standard}
    interface: {type: action, name: /vacuum/clean}
    preconditions: [vacuum_battery > 15]
    effects: {vacuum_docked: false}
    resources: [vacuum]
    timeout: 1500
  - name: dock_vacuum
    description: Send the robot vacuum back to its charging base.
    interface: {type: action, name: /vacuum/dock}
    effects: {vacuum_docked: true}
    resources: [vacuum]
    timeout: 300
  - name: get_weather
    description: Get today's outdoor temperature and whether rain is forecast.
    output_schema:
      temperature: {type: number, units: degC}
      rain: boolean
    interface: {type: service, name: /weather/today}
    timeout: 10
  - name: say
    description: Speak to the household.
    input_schema: {text: string}
    interface: {type: service, name: /tts/say}
    timeout: 20

limits: {max_calls: 60, max_duration: 43200}
