# For `ros2 run turtlesim turtlesim_node`. Types are read from the graph: their package's name differs by distribution.
robot: turtlesim
description: A turtle that draws as it moves over a square canvas, 11 m wide. It starts in the middle, facing right.

zones:
  canvas: {frame: world, x: [0, 11], y: [0, 11]}

state:
  turtle: {type: pose, initial: {x: 5.54, y: 5.54, yaw: 0}, topic: /turtle1/pose, max_age: 1}
  drawing: {type: boolean, initial: true, phrase: my pen is down}

skills:
  - name: forward
    description: Move straight ahead. A negative distance goes backwards.
    phrase: move forward {distance}
    input_schema: {distance: {type: number, min: -11, max: 11, units: m}}
    interface: {type: service, name: /turtle1/teleport_relative, request: {linear: $distance}}
    resources: [turtle]
    timeout: 5

  - name: turn
    description: Turn by an angle. Positive is to the left; a right angle is 1.571.
    phrase: turn by {angle}
    input_schema: {angle: {type: number, min: -6.284, max: 6.284, units: rad}}
    interface: {type: service, name: /turtle1/teleport_relative, request: {angular: $angle}}
    resources: [turtle]
    timeout: 5

  - name: face
    description: Rotate to a heading. 0 is right, 1.571 is up.
    phrase: turn to a heading of {theta}
    input_schema: {theta: {type: number, min: -6.284, max: 6.284, units: rad}}
    interface: {type: action, name: /turtle1/rotate_absolute}
    repeatable: true
    resources: [turtle]
    timeout: 15

  - name: move_to
    description: Move in a straight line to a point.
    phrase: move to {target}
    input_schema: {target: pose}
    interface: {type: service, name: /turtle1/teleport_absolute}
    resources: [turtle]
    timeout: 5
    safety_limits: {workspace: canvas}

  - name: pen_down
    description: Draw from now on, in a colour.
    phrase: lower my pen
    input_schema:
      red: {type: integer, min: 0, max: 255, default: 255}
      green: {type: integer, min: 0, max: 255, default: 255}
      blue: {type: integer, min: 0, max: 255, default: 255}
      width: {type: integer, min: 1, max: 20, default: 3}
    interface: {type: service, name: /turtle1/set_pen, request: {r: $red, g: $green, b: $blue, "off": 0}}
    effects: {drawing: true}
    resources: [pen]
    timeout: 5

  - name: pen_up
    description: Stop drawing.
    phrase: lift my pen
    interface: {type: service, name: /turtle1/set_pen, request: {"off": 1}}
    effects: {drawing: false}
    resources: [pen]
    timeout: 5

  - name: clear
    description: Wipe the canvas.
    phrase: wipe the canvas
    interface: {type: service, name: /clear, ros_type: std_srvs/srv/Empty}
    timeout: 5
