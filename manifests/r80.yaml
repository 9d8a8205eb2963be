robot: r80
description: A mobile robot with a gripper, driven by setpoints alone.

capabilities:
  - id: set_speed
    description: Forward speed.
    phrase: set my speed to {value}
    type: number
    min: 0.0
    max: 0.8
    max_delta: 0.3
    units: m/s
    initial: 0.0
    topic: /r80/cmd/speed

  - id: set_gripper_force
    description: How hard the gripper closes. Keep it low for fragile things.
    phrase: set my grip to {value}
    type: number
    min: 0
    max: 100
    max_delta: 40
    units: "%"
    initial: 50
    topic: /r80/cmd/gripper_force

  - id: set_mode
    description: Driving mode. Zone B calls for slow.
    phrase: switch to {value} mode
    type: string
    enum: [slow, normal]
    initial: normal
    topic: /r80/cmd/mode
