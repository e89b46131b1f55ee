"""Makes protobuf classes from a short description, so that neither protoc nor a format's own package is needed."""

from collections.abc import Container, Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


class Schema:
    def __init__(
        self, messages: Mapping[str, str], enums: Mapping[str, Mapping[str, int]], unions: Container[str] = ()
    ) -> None:
        """Each field of a message is "number name type", where [T] is a list and {K:V} a map.

        In `unions`, which field is set counts, even if to zero.
        """
        self._enums = enums
        file = descriptor_pb2.FileDescriptorProto(name="schema.proto", syntax="proto3")
        for name, values in enums.items():
            file.enum_type.add(name=name, value=[{"name": key, "number": number} for key, number in values.items()])
        for name, fields in messages.items():
            message = file.message_type.add(name=name)
            for digits, field_name, kind in map(str.split, fields.split(",")):
                self._add_field(message, int(digits), field_name, kind)
            if name in unions:
                message.oneof_decl.add(name="value")
                for field in message.field:
                    field.oneof_index = 0
        self._pool = descriptor_pool.DescriptorPool()  # not the default one, which the formats' own packages fill
        self._pool.Add(file)

    def __getitem__(self, message: str) -> Any:
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(message))

    def _add_field(self, message: Any, number: int, name: str, kind: str) -> None:
        field, item = message.field.add(name=name, number=number), kind.strip("[]{}")
        field.label = field.LABEL_OPTIONAL if item == kind else field.LABEL_REPEATED
        if ":" in item:
            entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry", options={"map_entry": True})
            key, value = item.split(":")
            self._add_field(entry, 1, "key", key)
            self._add_field(entry, 2, "value", value)
            field.type, field.type_name = field.TYPE_MESSAGE, f".{message.name}.{entry.name}"
        elif item.islower():
            field.type = getattr(field, f"TYPE_{item.upper()}")
        else:
            field.type, field.type_name = field.TYPE_ENUM if item in self._enums else field.TYPE_MESSAGE, f".{item}"
