name: RateController
description: >-
  Nav2's RateController, under a parent that resets it after each result. It then runs its child at once on every call,
  so hz has no effect.
phrase: run this
inputs:
  child: node
  hz: {type: number, default: 10}
root:
  run: $child
