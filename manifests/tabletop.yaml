robot: tabletop
description: An arm with a camera, on a mobile base, working over a table.
simulator: tabletop

types:
  relation:
    - {name: left_of, phrase: to the left of}
    - {name: right_of, phrase: to the right of}
    - in_front_of
    - behind
    - on
  location: [table, shelf, dock]

zones:
  table_zone: {frame: base_link, x: [0.2, 0.8], y: [-0.4, 0.4], z: [0.0, 0.5]}

state:
  camera_ready: {type: boolean, initial: true, topic: /camera/ready, max_age: 2}
  arm_ready: {type: boolean, initial: true, topic: /arm/ready, max_age: 2}
  holding_object: {type: boolean, initial: false, phrase: I am holding an object}

skills:
  - name: check_status
    description: Report the arm, gripper and battery.
    phrase: check my status
    output_schema: {battery: {type: number, units: "%"}, gripper_state: string}
    interface: {type: service, name: /skills/check_status, ros_type: bt_agent_interfaces/srv/CheckStatus}
    timeout: 5

  - name: detect_object
    description: Look for an object and return where it is.
    phrase: look for the [{color} ]{label}[ in the {region} area]
    input_schema: {label: string, color: optional_string, region: optional_string}
    output_schema: {success: boolean, object_id: string, pose: pose, confidence: float, reason: optional_string}
    interface: {type: service, name: /skills/detect_object, ros_type: bt_agent_interfaces/srv/DetectObject}
    preconditions: [camera_ready]
    timeout: 10

  - name: move_to
    description: Move the gripper to a pose.
    phrase: move the gripper to {target_pose}[ at {speed}]
    input_schema:
      target_pose: pose
      speed: {type: optional_number, min: 0.01, max: 0.5, units: m/s}
    output_schema: {success: boolean, stage: string, reason: optional_string}
    interface: {type: action, name: /skills/move_to, ros_type: bt_agent_interfaces/action/MoveTo}
    preconditions: [arm_ready]
    resources: [arm]
    repeatable: true
    timeout: 30
    safety_limits: {workspace: table_zone}

  - name: navigate_to
    description: Drive the base to a location.
    phrase: drive to {location}
    input_schema: {location: location}
    output_schema: {success: boolean, stage: string, reason: optional_string}
    interface: {type: action, name: /skills/navigate_to, ros_type: bt_agent_interfaces/action/NavigateTo}
    resources: [base, arm]
    repeatable: true
    timeout: 120

  - name: pick
    description: Grasp a detected object and lift it.
    phrase: pick up {object_id}[ from the {grasp_hint}]
    input_schema:
      object_id: string
      grasp_hint: {type: string, enum: [top, side], default: top}
    output_schema: {success: boolean, stage: string, reason: optional_string}
    interface: {type: action, name: /skills/pick, ros_type: bt_agent_interfaces/action/Pick}
    preconditions: [arm_ready, not holding_object]
    effects: {holding_object: true}
    on_failure: {holding_object: unchanged}
    resources: [arm]
    timeout: 30
    safety_limits: {workspace: table_zone, max_retry_inside_skill: 1}

  - name: place
    description: Put the held object at a pose, or beside a detected object.
    phrase: put {holding_object}[ {relation} {reference_object_id}][ at {target_pose}]
    input_schema:
      target_pose: optional_pose
      reference_object_id: optional_string
      relation: optional_relation
    examples:
      - {goal: "Put the sponge that you hold down at x 0.6, y 0.2", inputs: {target_pose: {x: 0.6, y: 0.2}}}
    output_schema: {success: boolean, stage: string, reason: optional_string}
    interface: {type: action, name: /skills/place, ros_type: bt_agent_interfaces/action/Place}
    preconditions:
      - arm_ready
      - holding_object
      - $target_pose != null or ($reference_object_id != null and $relation != null)
    effects: {holding_object: false}
    on_failure: {holding_object: unchanged}
    resources: [arm]
    timeout: 30
    safety_limits: {workspace: table_zone}

  - name: stop
    description: Halt the arm and the base where they are.
    phrase: halt the arm and the base
    interface: {type: service, name: /skills/stop, ros_type: std_srvs/srv/Trigger}
    timeout: 5
