"""Sensed state: which topic and field each value is read from."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Final

from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.state import StateVariable
from bt_agent.robots.mapping.decode import Decoder
from bt_agent.robots.mapping.headers import get_frame_paths
from bt_agent.robots.mapping.schema import (
    NAME_FIELD,
    FieldPath,
    MappingError,
    MessageSchema,
    NameKey,
    get_at_path,
)
from bt_agent.robots.mapping.type_names import expand_type_name
from bt_agent.robots.mapping.value_mapping import PathsByPart, ValueMapping, build_value_mapping, parse_part_paths

# What a source's decoder returns for a message that does not carry its value. It must not become a `Reading`.
NO_READING: Final = object()


@dataclass(frozen=True, slots=True)
class StateSource:
    """The topic fields that provide one state key."""

    key: str
    name: str
    variable: StateVariable
    paths: PathsByPart

    @property
    def is_selected_by_name(self) -> bool:
        """Whether only some of the topic's messages may carry the value."""
        return bool(self._named_paths)

    @property
    def _named_paths(self) -> list[FieldPath]:
        return [path for path in self.paths.values() if any(isinstance(step, NameKey) for step in path)]

    def build_mapping(self, schema: MessageSchema) -> ValueMapping:
        """Map the variable to its `field`, else to the field of its own name, else to the whole message."""
        try:
            default_path = (self.name,) if self.name in schema.fields else ()
            return build_value_mapping(self.paths, default_path, schema, self.variable)
        except MappingError as error:
            raise MappingError(f"state {self.key}: {error}") from None

    def get_required_fields(self, schema: MessageSchema) -> set[str]:
        """Return the message's top-level fields that the decoder reads."""
        paths = self.build_mapping(schema).paths
        if not all(paths):
            return set(schema.fields)
        return {str(path[0]) for path in (*paths, *get_frame_paths(schema))} | (schema.fields.keys() & {NAME_FIELD})

    def build_decoder(self, schema: MessageSchema) -> Decoder:
        """Return a decoder, which gives `NO_READING` for a message that lacks a name that `field` selects."""
        decode, named_paths = self.build_mapping(schema).decode_value, self._named_paths
        if not named_paths:
            return decode
        return lambda data: NO_READING if any(get_at_path(data, path) is None for path in named_paths) else decode(data)


def group_sources_by_topic(manifest: Manifest) -> dict[str, list[StateSource]]:
    sources = defaultdict(list)
    for name, variable in manifest.state.items():
        fields = {".": variable.field} if isinstance(variable.field, str) else variable.field or {}
        for key, member in manifest.iter_members(name) if variable.topic else ():
            paths = parse_part_paths({part: path.replace("{member}", str(member)) for part, path in fields.items()})
            sources[str(variable.topic).replace("{member}", str(member))].append(
                StateSource(key, name, variable, paths)
            )
    return dict(sources)


def get_declared_type(sources: list[StateSource]) -> str | None:
    return next((source.variable.ros_type for source in sources if source.variable.ros_type), None)


def is_shared(sources: list[StateSource]) -> bool:
    """Return whether several drivers may publish on the topic of `sources`, each with some of the values."""
    return any(source.is_selected_by_name for source in sources)


def build_decoders(sources: list[StateSource], type_name: str, schema: MessageSchema) -> dict[str, Decoder]:
    """Return the decoder of each key, for a topic of the type `type_name`. Raises MappingError."""
    declared_type = get_declared_type(sources)
    if declared_type and expand_type_name(declared_type, "topic") != type_name:
        raise MappingError(f"its type is {type_name}, but the manifest declares {declared_type}")
    return {source.key: source.build_decoder(schema) for source in sources}
