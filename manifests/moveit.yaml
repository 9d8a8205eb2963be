# An arm under MoveIt 2 and ros2_control, with a gripper and a 3D detector. Jazzy or later.
# Copy this file, then put in your own names, postures, places and limits. Keep `robot`: it selects the library trees.
robot: moveit
description: An arm with a gripper and a camera.

types:
  joint: &joints [shoulder_pan, shoulder_lift, elbow, wrist_1, wrist_2, wrist_3]
  # MoveIt's action takes no SRDF group state by name, so copy the positions here. The library trees need `ready`.
  posture:
    home:
      description: Folded away.
      aliases: [stowed]
      joints: {shoulder_pan: 0, shoulder_lift: -2.4, elbow: 2.4, wrist_1: -1.57, wrist_2: -1.57, wrist_3: 0}
    ready:
      description: The camera sees the table.
      aliases: [table]
      joints: {shoulder_pan: 0, shoulder_lift: -1.57, elbow: 1.2, wrist_1: -1.2, wrist_2: -1.57, wrist_3: 0}
    shelf:
      description: The camera sees the shelf.
      joints: {shoulder_pan: 0, shoulder_lift: -1.8, elbow: 1.0, wrist_1: -1.6, wrist_2: -1.57, wrist_3: 0}
  # Where the gripper lets go. A roll of pi points it down.
  place:
    bin: {pose: {x: 0.1, y: 0.45, z: 0.35, roll: 3.14159, frame: base_link}}
    tray: {pose: {x: 0.1, y: -0.45, z: 0.2, roll: 3.14159, frame: base_link}}
  # The detector's class_id values.
  object_class: {box: [boxes], bottle: [bottles], cup: [cups]}

zones:
  # It confines the goals of the tool. Obstacles on the way there belong in MoveIt's planning scene.
  reach: {frame: base_link, x: [-0.3, 0.9], y: [-0.7, 0.7], z: [0.02, 1.3]}

state:
  posture: {type: optional_posture, initial: null}
  holding: {type: boolean, description: Whether the gripper holds an object., initial: false, phrase: I am holding an object}
  # The link between the fingertips, whose z axis points out of the gripper.
  tool_pose: {type: pose, tf: {frame: base_link, child_frame: &tool tcp}}
  joint_position:
    type: number
    units: rad
    per: joint
    initial: 0
    topic: /joint_states
    ros_type: sensor_msgs/msg/JointState
    field: "position['{member}']"
    max_age: 1
  # The library trees grasp an object at its centre, from along its z axis.
  detections:
    type: list
    items: {type: object, fields: {label: optional_string, score: optional_number, pose: pose}}
    max_items: 100
    initial:  # For the simulator.
      - {label: box, score: 0.9, pose: {x: 0.6, y: 0.1, z: 0.5, frame: base_link}}
      - {label: box, score: 0.9, pose: {x: 0.6, y: -0.1, z: 0.5, frame: base_link}}
      - {label: cup, score: 0.9, pose: {x: 0.5, y: 0.3, z: 0.5, frame: base_link}}
      - {label: bottle, score: 0.9, pose: {x: 0.5, y: -0.3, z: 0.5, frame: base_link}}
    topic: /detections
    ros_type: vision_msgs/msg/Detection3DArray
    field:
      label: detections.results[0].hypothesis.class_id
      score: detections.results[0].hypothesis.score
      pose: detections.bbox.center
    max_age: 1

skills:
  # MoveIt counts a constraint on a joint or link that it does not know as met. The preconditions catch such a name.
  - name: move_arm
    description: Move the arm to a named posture.
    phrase: move the arm to the {posture} posture[ at {speed} of full speed]
    input_schema:
      posture: posture
      # MoveIt takes 0 for full speed.
      speed: &speed {type: number, min: 0.01, max: 0.5, default: 0.1, description: A fraction of full speed.}
    interface:
      <<: &move_group {type: action, name: /move_action, ros_type: moveit_msgs/action/MoveGroup, feedback: {stage: state}}
      request:
        <<: &planning
          request.group_name: manipulator
          request.allowed_planning_time: 5
          request.num_planning_attempts: 1
          request.max_velocity_scaling_factor: $speed
          request.max_acceleration_scaling_factor: $speed
        request.goal_constraints[0].joint_constraints:
          - joint_name: shoulder_pan
            position: $posture.joints.shoulder_pan
            <<: &exact {tolerance_above: 0.001, tolerance_below: 0.001, weight: 1}
          - {joint_name: shoulder_lift, position: $posture.joints.shoulder_lift, <<: *exact}
          - {joint_name: elbow, position: $posture.joints.elbow, <<: *exact}
          - {joint_name: wrist_1, position: $posture.joints.wrist_1, <<: *exact}
          - {joint_name: wrist_2, position: $posture.joints.wrist_2, <<: *exact}
          - {joint_name: wrist_3, position: $posture.joints.wrist_3, <<: *exact}
    preconditions:
      - known(joint_position['shoulder_pan']) and known(joint_position['shoulder_lift'])
      - known(joint_position['elbow']) and known(joint_position['wrist_1'])
      - known(joint_position['wrist_2']) and known(joint_position['wrist_3'])
    effects: {posture: $posture}
    <<: &planned_motion
      on_failure: {posture: null}
      repeatable: true
      resources: [arm]
      timeout: 120
      cancel_timeout: 10  # A cancel does not interrupt planning.

  - name: move_tool
    description: Move the gripper to a pose.
    phrase: move the gripper to {pose}[ at {speed} of full speed]
    input_schema: {pose: {type: pose, frame: base_link}, speed: *speed}
    interface:
      <<: *move_group
      request:
        <<: &pose_goal
          <<: *planning
          request.goal_constraints[0].position_constraints[0]:
            link_name: *tool
            constraint_region: {primitives: [{type: sphere, dimensions: [0.0001]}]}
            weight: 1
          request.goal_constraints[0].orientation_constraints[0]:
            link_name: *tool
            parameterization: rotation_vector
            absolute_x_axis_tolerance: 0.001
            absolute_y_axis_tolerance: 0.001
            absolute_z_axis_tolerance: 0.001
            weight: 1
        request.goal_constraints[0].position_constraints[0].constraint_region.primitive_poses[0]: $pose
        request.goal_constraints[0].orientation_constraints[0].orientation: $pose
    motion: {frame: *tool, to: $pose}
    <<: &tool_motion
      <<: *planned_motion
      preconditions: [known(tool_pose)]
      effects: {posture: null}
      safety_limits: {workspace: reach}

  - name: move_tool_over
    description: Move the gripper over a named place.
    phrase: move the gripper over {place}[ at {speed} of full speed]
    input_schema: {place: place, speed: *speed}
    interface:
      <<: *move_group
      request:
        <<: *pose_goal
        request.goal_constraints[0].position_constraints[0].constraint_region.primitive_poses[0]: $place.pose
        request.goal_constraints[0].orientation_constraints[0].orientation: $place.pose
    motion: {frame: *tool, to: $place}
    <<: *tool_motion

  - name: move_joints
    description: Turn every joint to an angle, with no check for collisions. Use it only when the angles are given.
    phrase: turn the joints[ in {seconds}]
    input_schema:
      shoulder_pan: &angle {type: number, min: -3.14, max: 3.14, units: rad}
      shoulder_lift: {type: number, min: -3.14, max: 0, units: rad}
      elbow: {type: number, min: -2.8, max: 2.8, units: rad}
      wrist_1: *angle
      wrist_2: *angle
      wrist_3: *angle
      seconds: {type: number, min: 1, max: 60, default: 10, units: s}
    interface:
      type: action
      name: /joint_trajectory_controller/follow_joint_trajectory
      ros_type: control_msgs/action/FollowJointTrajectory
      request:
        trajectory.joint_names: *joints
        trajectory.points[0]:
          positions: [$shoulder_pan, $shoulder_lift, $elbow, $wrist_1, $wrist_2, $wrist_3]
          velocities: [0, 0, 0, 0, 0, 0]
          time_from_start: $seconds
        # With no tolerance, the controller may report success wherever the joints end.
        goal_tolerance:
          - {name: shoulder_pan, position: 0.01}
          - {name: shoulder_lift, position: 0.01}
          - {name: elbow, position: 0.01}
          - {name: wrist_1, position: 0.01}
          - {name: wrist_2, position: 0.01}
          - {name: wrist_3, position: 0.01}
        goal_time_tolerance: 1
    # The controller does not limit speed. The peak is 1.5 times this mean.
    preconditions:
      - abs($shoulder_pan - joint_position['shoulder_pan']) / $seconds <= 0.5 rad/s
      - abs($shoulder_lift - joint_position['shoulder_lift']) / $seconds <= 0.5 rad/s
      - abs($elbow - joint_position['elbow']) / $seconds <= 0.5 rad/s
      - abs($wrist_1 - joint_position['wrist_1']) / $seconds <= 0.5 rad/s
      - abs($wrist_2 - joint_position['wrist_2']) / $seconds <= 0.5 rad/s
      - abs($wrist_3 - joint_position['wrist_3']) / $seconds <= 0.5 rad/s
    effects: {posture: null}
    on_failure: {posture: null}
    repeatable: true
    resources: [arm]
    timeout: 65

  # `position` is that of the finger joint. Here it is open at 0.04 m and closed at 0; some grippers are the reverse.
  - name: open_gripper
    description: Open the gripper, and let go of what it holds.
    phrase: open the gripper
    interface:
      <<: &gripper {type: action, name: /gripper_controller/gripper_cmd, ros_type: control_msgs/action/GripperCommand}
      request: {command.position: 0.04, command.max_effort: 20}
      success: reached_goal
    effects: {holding: false}
    repeatable: true
    resources: [gripper]
    timeout: 10

  # The controller needs allow_stalling: true, and an effort interface for the force to apply.
  - name: close_gripper
    description: Close the gripper on an object. It fails if there is none between the fingers.
    phrase: close the gripper[ with a force of {force}]
    input_schema: {force: {type: number, min: 1, max: 40, default: 20, units: N}}
    interface:
      <<: *gripper
      request: {command.position: 0, command.max_effort: $force}
      success: stalled
    effects: {holding: true}
    repeatable: true
    resources: [gripper]
    timeout: 10
