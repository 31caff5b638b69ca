"""Builds protobuf message classes from a table, so that no generated code ties us to a version.

The pool is private: these messages load beside TensorFlow's and TensorBoard's own.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def declare(
    package: str,
    messages: Mapping[str, Sequence[str]],
    enums: Mapping[str, Mapping[str, int]] | None = None,
) -> dict[str, Any]:
    """Return a proto3 class for each message.

    A field is `NUMBER NAME TYPE [ONEOF]`. `TYPE` is a scalar type, one of `messages` or `enums`,
    any of those followed by `[]` if repeated, or `map<KEY,VALUE>`.
    """
    enums = enums or {}
    file = descriptor_pb2.FileDescriptorProto(
        name=f"{package}.proto", package=package, syntax="proto3"
    )
    for name, values in enums.items():
        enum = file.enum_type.add(name=name)
        for label, value in values.items():
            enum.value.add(name=label, number=value)

    def add_field(message: descriptor_pb2.DescriptorProto, spec: str) -> None:
        number, name, kind, *oneof = spec.split()
        field = message.field.add(name=name, number=int(number), label=_Field.LABEL_OPTIONAL)
        if kind.endswith("[]"):
            field.label, kind = _Field.LABEL_REPEATED, kind[:-2]
        if kind.startswith("map<"):
            entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
            entry.options.map_entry = True
            key, value = kind[4:-1].split(",")
            add_field(entry, f"1 key {key}")
            add_field(entry, f"2 value {value}")
            field.label, field.type = _Field.LABEL_REPEATED, _Field.TYPE_MESSAGE
            field.type_name = f".{package}.{message.name}.{entry.name}"
        elif kind in messages or kind in enums:
            field.type = _Field.TYPE_MESSAGE if kind in messages else _Field.TYPE_ENUM
            field.type_name = f".{package}.{kind}"
        else:
            field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
        if oneof:
            if oneof[0] not in (declared.name for declared in message.oneof_decl):
                message.oneof_decl.add(name=oneof[0])
            field.oneof_index = [declared.name for declared in message.oneof_decl].index(oneof[0])

    for name, specs in messages.items():
        message = file.message_type.add(name=name)
        for spec in specs:
            add_field(message, spec)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{name}"))
        for name in messages
    }
