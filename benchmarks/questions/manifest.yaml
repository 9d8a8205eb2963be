robot: sprig
description: A greenhouse cart that waters the bays. Its drive wheels have a radius of 0.085 m.

types:
  station:
    - {name: charging_dock, aliases: [charger]}
    - tomato_bay
    - cucumber_bay
    - seedling_bench
    - packing_shed

state:
  location: {type: station, initial: charging_dock}
  watered: {type: boolean, per: station, initial: false}
  battery: {type: number, units: "%", topic: /battery/level, max_age: 10}
  tank_level: {type: number, units: l, topic: /tank/level, max_age: 10, description: The water in the tank.}
  obstacle_distance:
    {type: number, units: m, topic: /scan, ros_type: sensor_msgs/msg/LaserScan, field: "ranges[0]", max_age: 2}

capabilities:
  - {id: work_light, type: number, min: 0, max: 80, units: "%", initial: 0, topic: /work_light/brightness}

skills:
  - name: drive_to
    description: Drive to a station.
    input_schema: {station: station}
    interface: {type: action, name: /drive_to, encoding: json}
    preconditions: [battery > 20]
    effects: {location: $station}
    resources: [base]
    timeout: 240
  - name: water
    description: Water the plants at the current station.
    input_schema: {station: station, volume: {type: number, units: l, min: 0.5, max: 6}}
    interface: {type: action, name: /water, encoding: json}
    preconditions: [location == $station, tank_level >= $volume]
    effects:
      watered[$station]: true
    on_failure:
      watered[$station]: unchanged
    timeout: 90
  - name: dock
    description: Connect to the charger, through the node docking_server.
    interface: {type: action, name: /dock, encoding: json}
    preconditions: [location == 'charging_dock']
    resources: [base]
    timeout: 60
