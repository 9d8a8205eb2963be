name: grasp_at
description: Grasp the object at a pose from along its z axis, and lift it.
phrase: grasp the object at {pose}
inputs:
  pose: pose
  clearance: {type: number, min: 0.02, max: 0.3, default: 0.1, units: m}
examples:
  - {goal: "Grasp what is at x 0.5, y 0.1 and z 0.2", inputs: {pose: {x: 0.5, y: 0.1, z: 0.2, frame: base_link}}}
root:
  sequence:
    - check: not holding
      why: Opening the gripper would drop what it holds.
    - let:
        grasp: "${offset($pose, roll=180 deg)}"
        pre_grasp: "${offset($pose, z=$clearance, roll=180 deg)}"
    - move_tool: {pose: $pre_grasp}
    - open_gripper: {}
    - move_tool: {pose: $grasp, speed: 0.05}
    - wait_until: {condition: "distance(tool_pose, $grasp) < 1 cm", timeout: 2}
      why: MoveIt also reports success when it may only plan, or when a controller has no goal tolerance.
    - close_gripper: {}
    - move_tool: {pose: $pre_grasp, speed: 0.05}
