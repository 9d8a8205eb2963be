name: draw_square
description: Trace a square, turning left at each corner.
phrase: draw a square with sides of {side}
inputs:
  side: {type: number, min: 0.1, max: 5, units: m}
examples:
  - {goal: Draw a square with sides of 2 metres, inputs: {side: 2}}
root:
  repeat:
    times: 4
    do:
      sequence:
        - forward: {distance: $side}
        - turn: {angle: 1.5708}
