"""Run a py_trees behaviour as a skill, with its inputs and outputs on the blackboard."""

import traceback
from collections.abc import Collection, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Blackboard, Client
from py_trees.common import Access, Status

from bt_agent.robots.python.context import SkillContext, SkillError
from bt_agent.robots.python.messages import SkillSpec

_skill_names: WeakKeyDictionary[Behaviour, str] = WeakKeyDictionary()


class BehaviourRunner:
    """Sets up `root` with the rclpy `node`, if any. `blackboard_inputs` are the inputs that `root` must read."""

    def __init__(self, root: Behaviour, skill: SkillSpec, blackboard_inputs: Collection[str], node: Any) -> None:
        if root in _skill_names:
            message = f"The skill {_skill_names[root]} has already set up this behaviour. Create a new instance."
            raise SkillError(message, "bad_interface")
        self._root, self._skill = root, skill
        # The keys are private to the skill, so that concurrent behaviours never read each other's inputs.
        self._keys = {name: f"/bt_agent/{skill.name}/{name}" for name in (*skill.inputs, *skill.outputs)}
        for behaviour in root.iterate():
            _set_up_ports(behaviour)
            behaviour.setup(**({"node": node} if node else {}))
        _skill_names[root] = skill.name
        for client in self._clients:
            self._remap_keys(client)
        if errors := self._find_key_errors(blackboard_inputs):
            self.close()
            del _skill_names[root]
            raise SkillError(" ".join(errors), "bad_interface")

    def run_call(self, args: Mapping[str, Any], context: SkillContext) -> dict[str, Any]:
        """Tick until the behaviour ends, and return its outputs."""
        for name, key in self._keys.items():
            if name in args:
                Blackboard.set(key, args[name])
            else:
                Blackboard.storage.pop(key, None)
        root = self._root
        try:
            context.sleep(0)
            root.tick_once()
            while root.status is Status.RUNNING:
                tip = root.tip() or root
                context.send_feedback(tip.name, message=tip.feedback_message)
                context.sleep(self._skill.tick_period)
                root.tick_once()
        except BaseException as error:
            self._interrupt_behaviours(error)
            raise
        if root.status is not Status.SUCCESS:
            tip = root.tip() or root
            raise SkillError(tip.feedback_message or f"{tip.name} returned {root.status.name}.")
        outputs = {name: self._keys[name] for name in self._skill.outputs}
        return {name: Blackboard.get(key) for name, key in outputs.items() if Blackboard.exists(key)}

    def close(self) -> None:
        for behaviour in self._root.iterate():
            behaviour.shutdown()

    def unregister_clients(self) -> None:
        """Free the blackboard's records of a behaviour that is discarded."""
        for client in self._clients:
            client.unregister(clear=False)

    @property
    def _clients(self) -> list[Client]:
        return list(dict.fromkeys(client for behaviour in self._root.iterate() for client in behaviour.blackboards))

    def _remap_keys(self, client: Client) -> None:
        for key, target in list(client.remappings.items()):
            if private_key := self._keys.get(target.removeprefix("/")):
                keys = {Access.READ: client.read, Access.WRITE: client.write, Access.EXCLUSIVE_WRITE: client.exclusive}
                accesses = [access for access in keys if key in keys[access]]
                client.unregister_key(key, clear=False)
                for access in accesses:
                    client.register_key(key, access, remap_to=private_key)

    def _find_key_errors(self, blackboard_inputs: Collection[str]) -> list[str]:
        clients = self._clients
        readable_keys = {key for client in clients for key in client.remappings.values()}
        writable_keys = {client.remappings[key] for client in clients for key in client.write | client.exclusive}
        return [
            f"No attached blackboard client registers the {role} {name}. Call register_key({name!r}, {access})."
            for role, names, keys, access in (
                ("input", blackboard_inputs, readable_keys, Access.READ),
                ("output", self._skill.required_outputs, writable_keys, Access.WRITE),
            )
            for name in names
            if self._keys[name] not in keys
        ]

    def _interrupt_behaviours(self, error: BaseException) -> None:
        """Terminate the running behaviours, and one that raised `error` in its first tick, while still INVALID."""
        callers = {id(frame.f_locals.get("self")) for frame, _ in traceback.walk_tb(error.__traceback__)}
        for behaviour in self._root.iterate():  # Children precede their parent.
            if id(behaviour) in callers and behaviour.status is not Status.RUNNING:
                behaviour.stop(Status.INVALID)
        if self._root.status is Status.RUNNING:
            self._root.stop(Status.INVALID)


def _set_up_ports(behaviour: Any) -> None:
    """Connect each port of an unwired `py_trees.ports.PortsMixin` to the blackboard key of its name."""
    if hasattr(behaviour, "setup_ports") and behaviour._blackboard_client is None:
        behaviour.setup_ports({port: f"/{port}" for port in (*behaviour.input_ports(), *behaviour.output_ports())})
