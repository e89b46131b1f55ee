"""TensorFlow's file formats as protobuf classes, so that neither TensorFlow nor protoc is needed.

In binary form, a field that is not listed survives reading and writing. In text form it could only be dropped, and a
misspelt `tensor_content` would turn weights into zeros. So everything is listed in full, but for the blocks that
`text_blocks.py` leaves out.
"""

from typing import Any

from ..protobuf import Schema

_MESSAGES = {
    "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs [MetaGraphDef]",
    "MetaGraphDef": """1 meta_info_def MetaInfoDef, 2 graph_def GraphDef, 3 saver_def SaverDef,
        5 signature_def {string:SignatureDef}""",
    "MetaInfoDef": """1 meta_graph_version string, 4 tags [string], 5 tensorflow_version string,
        6 tensorflow_git_version string, 7 stripped_default_attrs bool""",
    "SaverDef": """1 filename_tensor_name string, 2 save_tensor_name string, 3 restore_op_name string,
        4 max_to_keep int32, 5 sharded bool, 6 keep_checkpoint_every_n_hours float,
        7 version CheckpointFormatVersion""",
    "SignatureDef": "1 inputs {string:TensorInfo}, 2 outputs {string:TensorInfo}, 3 method_name string",
    "TensorInfo": "1 name string, 2 dtype DataType, 3 tensor_shape TensorShapeProto",
    # Nodes
    "GraphDef": """1 node [NodeDef], 2 library FunctionDefLibrary, 3 version int32, 4 versions VersionDef,
        5 debug_info GraphDebugInfo""",
    "VersionDef": "1 producer int32, 2 min_consumer int32, 3 bad_consumers [int32]",
    "NodeDef": """1 name string, 2 op string, 3 input [string], 4 device string, 5 attr {string:AttrValue},
        6 experimental_debug_info ExperimentalDebugInfo, 7 experimental_type FullTypeDef""",
    "AttrValue": """1 list ListValue, 2 s bytes, 3 i int64, 4 f float, 5 b bool, 6 type DataType,
        7 shape TensorShapeProto, 8 tensor TensorProto, 9 placeholder string, 10 func NameAttrList""",
    "ListValue": """2 s [bytes], 3 i [int64], 4 f [float], 5 b [bool], 6 type [DataType], 7 shape [TensorShapeProto],
        8 tensor [TensorProto], 9 func [NameAttrList]""",
    "NameAttrList": "1 name string, 2 attr {string:AttrValue}",
    # Tensors
    "TensorShapeProto": "2 dim [Dim], 3 unknown_rank bool",
    "Dim": "1 size int64, 2 name string",
    "TensorProto": """1 dtype DataType, 2 tensor_shape TensorShapeProto, 3 version_number int32, 4 tensor_content bytes,
        5 float_val [float], 6 double_val [double], 7 int_val [int32], 8 string_val [bytes], 9 scomplex_val [float],
        10 int64_val [int64], 11 bool_val [bool], 12 dcomplex_val [double], 13 half_val [int32],
        14 resource_handle_val [ResourceHandleProto], 15 variant_val [VariantTensorDataProto],
        16 uint32_val [uint32], 17 uint64_val [uint64], 18 float8_val bytes""",
    "ResourceHandleProto": """1 device string, 2 container string, 3 name string, 4 hash_code uint64,
        5 maybe_type_name string, 6 dtypes_and_shapes [DtypeAndShape]""",
    "DtypeAndShape": "1 dtype DataType, 2 shape TensorShapeProto",
    "VariantTensorDataProto": "1 type_name string, 2 metadata bytes, 3 tensors [TensorProto]",
    # Functions
    "FunctionDefLibrary": """1 function [FunctionDef], 2 gradient [GradientDef],
        3 registered_gradients [RegisteredGradient]""",
    "FunctionDef": """1 signature OpDef, 3 node_def [NodeDef], 4 ret {string:string}, 5 attr {string:AttrValue},
        6 control_ret {string:string}, 7 arg_attr {uint32:ArgAttrs}, 8 resource_arg_unique_id {uint32:uint32}""",
    "ArgAttrs": "1 attr {string:AttrValue}",
    "OpDef": """1 name string, 2 input_arg [ArgDef], 3 output_arg [ArgDef], 4 attr [AttrDef], 5 summary string,
        6 description string, 8 deprecation OpDeprecation, 16 is_aggregate bool, 17 is_stateful bool,
        18 is_commutative bool, 19 allows_uninitialized_input bool, 20 control_output [string],
        21 is_distributed_communication bool""",
    "ArgDef": """1 name string, 2 description string, 3 type DataType, 4 type_attr string, 5 number_attr string,
        6 type_list_attr string, 7 handle_data [DtypeAndShape], 16 is_ref bool,
        17 experimental_full_type FullTypeDef""",
    "AttrDef": """1 name string, 2 type string, 3 default_value AttrValue, 4 description string, 5 has_minimum bool,
        6 minimum int64, 7 allowed_values AttrValue""",
    "OpDeprecation": "1 version int32, 2 explanation string",
    "GradientDef": "1 function_name string, 2 gradient_func string",
    "RegisteredGradient": "1 gradient_func string, 2 registered_op_type string",
    # Annotations. Paths and source code are bytes, as they need not be UTF-8.
    "FullTypeDef": "1 type_id FullTypeId, 2 args [FullTypeDef], 3 s string, 4 i int64",
    "ExperimentalDebugInfo": "1 original_node_names [string], 2 original_func_names [string]",
    "GraphDebugInfo": """1 files [bytes], 2 traces {string:StackTrace}, 4 frames_by_id {fixed64:FileLineCol},
        5 name_to_trace_id {string:fixed64}, 6 traces_by_id {fixed64:StackTrace}""",
    "StackTrace": "1 file_line_cols [FileLineCol], 2 frame_id [fixed64]",
    "FileLineCol": "1 file_index int32, 2 line int32, 3 col int32, 4 func bytes, 5 code bytes",
}
_UNIONS = ("AttrValue",)

_DATA_TYPES = """FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16
    QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ
    FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN"""
# Names count up from each key.
_ENUMS = {
    "CheckpointFormatVersion": ("", {0: "LEGACY V1 V2"}),
    "DataType": ("DT_", {0: "INVALID", 1: _DATA_TYPES, 101: " ".join(f"{name}_REF" for name in _DATA_TYPES.split())}),
    "FullTypeId": (
        "TFT_",
        {
            0: "UNSET VAR ANY PRODUCT NAMED",
            20: "FOR_EACH",
            100: "CALLABLE",
            200: "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 HALF FLOAT DOUBLE",
            212: "COMPLEX64 COMPLEX128 STRING BFLOAT16",
            1000: "TENSOR ARRAY OPTIONAL LITERAL ENCODED SHAPE_TENSOR",
            10102: "DATASET RAGGED ITERATOR",
            10202: "MUTEX_LOCK LEGACY_VARIANT",
        },
    ),
}


def _classes(node_type: str, *names: str) -> list[Any]:
    messages = {name: fields.replace("[NodeDef]", f"[{node_type}]") for name, fields in _MESSAGES.items()}
    enums = {
        name: {prefix + value: number for first, run in runs.items() for number, value in enumerate(run.split(), first)}
        for name, (prefix, runs) in _ENUMS.items()
    }
    schema = Schema(messages, enums, _UNIONS)
    return [schema[name] for name in names]


_FILE_KINDS = ("GraphDef", "MetaGraphDef", "SavedModel")
GraphDef, MetaGraphDef, SavedModel, FunctionDef, NodeDef, AttrValue = _classes(
    "NodeDef", *_FILE_KINDS, "FunctionDef", "NodeDef", "AttrValue"
)
# For each kind of file, a class that leaves the nodes as bytes. It counts them in little time and memory.
SHALLOW = dict(zip((GraphDef, MetaGraphDef, SavedModel), _classes("bytes", *_FILE_KINDS), strict=True))
DATA_TYPES: dict[str, int] = {
    value.name: value.number for value in GraphDef.DESCRIPTOR.file.enum_types_by_name["DataType"].values
}
