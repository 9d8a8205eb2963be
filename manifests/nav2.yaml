# A Nav2 base, Jazzy or later. Copy this file, then put in your own waypoints, keep-out zones and docks.
robot: nav2
description: A mobile base that drives around a mapped building.

types:
  # To record waypoints by driving to them, move these to a file: waypoint: {file: waypoints.yaml}. See docs/site.md.
  waypoint:
    home: {pose: {x: 0.0, y: 0.0, yaw: 0.0}, aliases: [start], phrase: the home position}
    kitchen: {pose: {x: 2.0, y: 0.5, yaw: 0.0}}
    office: {pose: {x: -2.0, y: -0.5, yaw: 3.14}}
    entrance: {pose: {x: 0.5, y: -2.0, yaw: -1.57}, aliases: [front door]}
  dock: [home_dock]  # as in the docking server's database

zones:
  floor: {frame: map, x: [-10, 10], y: [-10, 10]}
  # No goal may lie here, and no relative move may enter it. To keep paths out too, add the zone to Nav2's keep-out filter.
  stairs: {frame: map, x: [3, 5], y: [3, 5], forbidden: true}

state:
  # With no battery topic, delete this variable and the preconditions that read it.
  battery:
    type: number
    description: Charge, from 0 (empty) to 1 (full).
    min: 0
    max: 1
    initial: 0.9
    topic: /battery_state
    ros_type: sensor_msgs/msg/BatteryState
    field: percentage
    max_age: 30
  base_pose: {type: pose, tf: {frame: map, child_frame: base_link}}
  at: {type: optional_waypoint, initial: null}
  docked: {type: boolean, initial: false, phrase: I am docked}

skills:
  - name: go_to
    description: Drive to a named waypoint.
    phrase: drive to {waypoint}
    input_schema: {waypoint: waypoint}
    interface:
      type: action
      name: /navigate_to_pose
      ros_type: nav2_msgs/action/NavigateToPose
      request: {pose: $waypoint.pose}
      feedback: {message: distance_remaining}
    preconditions: [not docked, battery > 0.15]
    motion: {to: $waypoint}
    effects: {at: $waypoint}
    on_failure: {at: null}
    resources: [base]
    timeout: 300
    feedback_timeout: 10
    safety_limits: {workspace: floor}

  - name: go_to_pose
    description: Drive to coordinates on the map.
    phrase: drive to {pose}
    input_schema: {pose: pose}
    interface:
      type: action
      name: /navigate_to_pose
      ros_type: nav2_msgs/action/NavigateToPose
      feedback: {message: distance_remaining}
    preconditions: [not docked, battery > 0.15]
    motion: {to: $pose}
    effects: {at: null}
    on_failure: {at: null}
    repeatable: true
    resources: [base]
    timeout: 300
    feedback_timeout: 10
    safety_limits: {workspace: floor}

  # The server goes on past a waypoint that it misses, and reports success. The call fails all the same.
  - name: follow_waypoints
    description: Drive through several named waypoints in order, as one route.
    phrase: drive through {waypoints}
    input_schema: {waypoints: {type: list, items: waypoint, max_items: 16}}
    interface:
      type: action
      name: /follow_waypoints
      ros_type: nav2_msgs/action/FollowWaypoints
      request: {poses: $waypoints}
      feedback: {message: current_waypoint}
    preconditions: [not docked, battery > 0.15, len($waypoints) > 0]
    motion: {to: $waypoints}
    effects: {at: "${waypoints[-1]}"}
    on_failure: {at: null}
    repeatable: false  # A new goal starts at the first waypoint.
    resources: [base]
    timeout: 1800
    feedback_timeout: 30
    safety_limits: {workspace: floor}

  - name: spin
    description: Turn on the spot. Positive is to the left.
    phrase: turn on the spot by {angle}
    input_schema: {angle: {type: number, min: -6.284, max: 6.284, units: rad}}
    examples:
      - {goal: Turn a little to the right, inputs: {angle: -0.3}}
    interface:
      type: action
      name: /spin
      ros_type: nav2_msgs/action/Spin
      request: {target_yaw: $angle, time_allowance: 20}
      feedback: {message: angular_distance_traveled}
    preconditions: [not docked]
    motion: {yaw: $angle}
    repeatable: false  # Spin, BackUp and UndockRobot measure from where each goal starts.
    resources: [base]
    timeout: 30

  - name: back_up
    description: Reverse in a straight line.
    phrase: back up {distance}[ at {speed}]
    input_schema:
      distance: {type: number, min: 0.05, max: 1.0, units: m}
      speed: {type: number, min: 0.05, max: 0.25, default: 0.1, units: m/s}
    interface:
      type: action
      name: /backup
      ros_type: nav2_msgs/action/BackUp
      request: {target.x: $distance, time_allowance: 25}
      feedback: {message: distance_traveled}
    preconditions: [not docked]
    motion: {x: "${-distance}"}
    effects: {at: null}
    on_failure: {at: null}
    repeatable: false
    resources: [base]
    timeout: 30

  - name: stand_still
    description: Wait where the robot is.
    phrase: stand still for {seconds}
    input_schema: {seconds: {type: number, min: 0.1, max: 300, units: s}}
    interface: {type: action, name: /wait, ros_type: nav2_msgs/action/Wait, request: {time: $seconds}}
    repeatable: true
    resources: [base]
    timeout: 310

  # A failed dock may end in contact with the dock, so `docked` is then unknown. On Jazzy, undock aborts unless the robot
  # is docked. Dock again, or check the robot and run: bt-agent state -m nav2 --set docked=false
  - name: dock
    description: Drive to a charging dock and connect to it.
    phrase: dock at {dock_id}
    input_schema: {dock_id: {type: dock, default: home_dock}}
    interface: {type: action, name: /dock_robot, ros_type: nav2_msgs/action/DockRobot, feedback: {stage: state}}
    effects: {docked: true, at: null}
    on_failure: {at: null}
    repeatable: true
    resources: [base]
    timeout: 600

  # It declares no motion: it returns to the dock's staging pose, and may have to run before the robot is localised.
  - name: undock
    description: Leave the charging dock.
    phrase: leave the dock
    interface: {type: action, name: /undock_robot, ros_type: nav2_msgs/action/UndockRobot}
    effects: {docked: false}
    repeatable: false
    resources: [base]
    timeout: 60
