name: recharge_when_low
description: Go and charge, only if the battery is below a level.
phrase: recharge if my battery is below {below}
inputs:
  below: {type: number, min: 0, max: 100, units: "%", default: 30}
examples:
  - {goal: Top up if you are under 40 percent, inputs: {below: 40}}
root:
  fallback:
    - check: battery >= $below
    - sequence:
        - retry: {times: 3, do: {navigate: {location: charger}}}
        - charge: {}
      why: The battery is low, or its level is not known.
