"""The validator's abstract interpreter.

`inliner` lowers a tree to `ir` nodes. `interpreter` propagates `state_sets` over the `domain` through them, with the
`transfer` functions, and `call_verifier` checks each call. `passes` repeats this with increasing precision.
"""
