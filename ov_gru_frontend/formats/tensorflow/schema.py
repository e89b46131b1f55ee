"""The few fields of TensorFlow's file formats that the loader reads."""

import openvino as ov

from .protobuf import Field

# SavedModel and MetaGraphDef
SCHEMA_VERSION = Field(1, "saved_model_schema_version")
META_GRAPHS = Field(2, "meta_graphs")
META_INFO, TAGS = Field(1, "meta_info_def"), Field(4, "tags")
GRAPH_DEF = Field(2, "graph_def")
SIGNATURES = Field(5, "signature_def")
SIGNATURE_INPUTS, SIGNATURE_OUTPUTS = Field(1, "inputs"), Field(2, "outputs")

# GraphDef and NodeDef
NODES = Field(1, "node")
NAME, OP, INPUT, ATTR = Field(1, "name"), Field(2, "op"), Field(3, "input"), Field(5, "attr")

# Map entries, AttrValue and TensorShapeProto
KEY, VALUE = Field(1, "key"), Field(2, "value")
LIST, TYPE, SHAPE = Field(1, "list"), Field(6, "type"), Field(7, "shape")
TENSOR, BOOLS = Field(8, "tensor"), Field(11, "bool_val")
DIM, SIZE, UNKNOWN_RANK = Field(2, "dim"), Field(1, "size"), Field(3, "unknown_rank")

_DATA_TYPES = [
    (1, "DT_FLOAT", ov.Type.f32),
    (2, "DT_DOUBLE", ov.Type.f64),
    (3, "DT_INT32", ov.Type.i32),
    (4, "DT_UINT8", ov.Type.u8),
    (5, "DT_INT16", ov.Type.i16),
    (6, "DT_INT8", ov.Type.i8),
    (7, "DT_STRING", ov.Type.string),
    (9, "DT_INT64", ov.Type.i64),
    (10, "DT_BOOL", ov.Type.boolean),
    (14, "DT_BFLOAT16", ov.Type.bf16),
    (19, "DT_HALF", ov.Type.f16),
]
ELEMENT_TYPES: dict[int | str, ov.Type] = {key: type_ for number, name, type_ in _DATA_TYPES for key in (number, name)}
