name: recharge_when_low
description: Dock, only if the battery is below a level.
phrase: dock if my battery is below {below}
inputs:
  below: {type: number, min: 0, max: 1, default: 0.3}
examples:
  - {goal: Dock if the battery is under 40 percent, inputs: {below: 0.4}}
root:
  fallback:
    - check: battery >= $below or docked
    - retry: {times: 3, do: {dock: {}}}
      why: The battery is low.
