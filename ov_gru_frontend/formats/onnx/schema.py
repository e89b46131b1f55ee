"""The fields of an ONNX model that are read here. The others survive reading and writing."""

from ..protobuf import Schema

_MESSAGES = {
    "ModelProto": "7 graph GraphProto, 25 functions [FunctionProto]",
    "GraphProto": """1 node [NodeProto], 5 initializer [TensorProto], 11 input [ValueInfoProto],
        12 output [ValueInfoProto], 13 value_info [ValueInfoProto], 15 sparse_initializer [SparseTensorProto]""",
    "FunctionProto": "1 name string, 7 node [NodeProto], 10 domain string, 11 attribute_proto [AttributeProto]",
    "NodeProto": """1 input [string], 2 output [string], 3 name string, 4 op_type string, 5 attribute [AttributeProto],
        7 domain string""",
    "AttributeProto": """1 name string, 3 i int64, 5 t TensorProto, 6 g GraphProto, 10 tensors [TensorProto],
        11 graphs [GraphProto], 22 sparse_tensor SparseTensorProto, 23 sparse_tensors [SparseTensorProto]""",
    "SparseTensorProto": "1 values TensorProto, 2 indices TensorProto",
    "TensorProto": "13 external_data [Entry]",
    "Entry": "1 key string, 2 value string",
    "ValueInfoProto": "1 name string, 2 type TypeProto",
    "TypeProto": "1 tensor_type Tensor",
    "Tensor": "1 elem_type int32",
}
# ONNX numbers its element types in this order, from 1.
ELEMENT_TYPES = "float32 uint8 int8 uint16 int16 int32 int64 str bool float16 float64 uint32 uint64"

ModelProto = Schema(_MESSAGES, {})["ModelProto"]
