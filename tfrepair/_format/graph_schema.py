"""TensorFlow's graph messages, with the field names that their text format needs."""

import re

from tfrepair._format.declare import declare

_FIELDS = """
GraphDef: 1 node NodeDef[], 2 library FunctionDefLibrary, 3 version int32, 4 versions VersionDef,
    5 debug_info GraphDebugInfo
NodeDef: 1 name string, 2 op string, 3 input string[], 4 device string,
    5 attr map<string,AttrValue>, 6 experimental_debug_info ExperimentalDebugInfo,
    7 experimental_type FullTypeDef
AttrValue: 1 list ListValue value, 2 s bytes value, 3 i int64 value, 4 f float value,
    5 b bool value, 6 type DataType value, 7 shape TensorShapeProto value,
    8 tensor TensorProto value, 9 placeholder string value, 10 func NameAttrList value
TensorShapeProto: 2 dim Dim[], 3 unknown_rank bool
Dim: 1 size int64, 2 name string
TensorProto: 1 dtype DataType, 2 tensor_shape TensorShapeProto, 3 version_number int32,
    4 tensor_content bytes, 5 float_val float[], 6 double_val double[], 7 int_val int32[],
    8 string_val bytes[], 9 scomplex_val float[], 10 int64_val int64[], 11 bool_val bool[],
    12 dcomplex_val double[], 13 half_val int32[], 14 resource_handle_val ResourceHandleProto[],
    15 variant_val VariantTensorDataProto[], 16 uint32_val uint32[], 17 uint64_val uint64[],
    18 float8_val bytes
ResourceHandleProto: 1 device string, 2 container string, 3 name string, 4 hash_code uint64,
    5 maybe_type_name string, 6 dtypes_and_shapes DtypeAndShape[]
DtypeAndShape: 1 dtype DataType, 2 shape TensorShapeProto
VariantTensorDataProto: 1 type_name string, 2 metadata bytes, 3 tensors TensorProto[]
ListValue: 2 s bytes[], 3 i int64[], 4 f float[], 5 b bool[], 6 type DataType[],
    7 shape TensorShapeProto[], 8 tensor TensorProto[], 9 func NameAttrList[]
NameAttrList: 1 name string, 2 attr map<string,AttrValue>
ExperimentalDebugInfo: 1 original_node_names string[], 2 original_func_names string[]
FullTypeDef: 1 type_id FullTypeId, 2 args FullTypeDef[], 3 s string attr, 4 i int64 attr
VersionDef: 1 producer int32, 2 min_consumer int32, 3 bad_consumers int32[]
FunctionDefLibrary: 1 function FunctionDef[], 2 gradient GradientDef[],
    3 registered_gradients RegisteredGradient[]
FunctionDef: 1 signature OpDef, 3 node_def NodeDef[], 4 ret map<string,string>,
    5 attr map<string,AttrValue>, 6 control_ret map<string,string>, 7 arg_attr map<uint32,ArgAttrs>,
    8 resource_arg_unique_id map<uint32,uint32>
OpDef: 1 name string, 2 input_arg ArgDef[], 3 output_arg ArgDef[], 4 attr AttrDef[],
    5 summary string, 6 description string, 8 deprecation OpDeprecation, 16 is_aggregate bool,
    17 is_stateful bool, 18 is_commutative bool, 19 allows_uninitialized_input bool,
    20 control_output string[], 21 is_distributed_communication bool
ArgDef: 1 name string, 2 description string, 3 type DataType, 4 type_attr string,
    5 number_attr string, 6 type_list_attr string, 7 handle_data DtypeAndShape[], 16 is_ref bool,
    17 experimental_full_type FullTypeDef
AttrDef: 1 name string, 2 type string, 3 default_value AttrValue, 4 description string,
    5 has_minimum bool, 6 minimum int64, 7 allowed_values AttrValue
OpDeprecation: 1 version int32, 2 explanation string
ArgAttrs: 1 attr map<string,AttrValue>
GradientDef: 1 function_name string, 2 gradient_func string
RegisteredGradient: 1 gradient_func string, 2 registered_op_type string
GraphDebugInfo: 1 files string[], 2 traces map<string,StackTrace>,
    4 frames_by_id map<fixed64,FileLineCol>, 5 name_to_trace_id map<string,fixed64>,
    6 traces_by_id map<fixed64,StackTrace>
FileLineCol: 1 file_index int32, 2 line int32, 3 col int32, 4 func string, 5 code string
StackTrace: 1 file_line_cols FileLineCol[], 2 frame_id fixed64[]
RunMetadata: 1 step_stats StepStats, 2 cost_graph CostGraphDef, 3 partition_graphs GraphDef[],
    4 function_graphs FunctionGraphs[], 5 session_metadata SessionMetadata
StepStats: 1 dev_stats DeviceStepStats[]
DeviceStepStats: 1 device string, 2 node_stats NodeExecStats[], 3 thread_names map<uint32,string>
NodeExecStats: 1 node_name string, 2 all_start_micros int64, 3 op_start_rel_micros int64,
    4 op_end_rel_micros int64, 5 all_end_rel_micros int64, 6 memory AllocatorMemoryUsed[],
    7 output NodeOutput[], 8 timeline_label string, 9 scheduled_micros int64, 10 thread_id uint32,
    11 referenced_tensor AllocationDescription[], 12 memory_stats MemoryStats,
    13 all_start_nanos int64, 14 op_start_rel_nanos int64, 15 op_end_rel_nanos int64,
    16 all_end_rel_nanos int64, 17 scheduled_nanos int64
AllocatorMemoryUsed: 1 allocator_name string, 2 total_bytes int64, 3 peak_bytes int64,
    4 live_bytes int64, 5 allocator_bytes_in_use int64, 6 allocation_records AllocationRecord[]
AllocationRecord: 1 alloc_micros int64, 2 alloc_bytes int64
NodeOutput: 1 slot int32, 3 tensor_description TensorDescription
TensorDescription: 1 dtype DataType, 2 shape TensorShapeProto,
    4 allocation_description AllocationDescription
AllocationDescription: 1 requested_bytes int64, 2 allocated_bytes int64, 3 allocator_name string,
    4 allocation_id int64, 5 has_single_reference bool, 6 ptr uint64
MemoryStats: 1 temp_memory_size int64, 2 device_temp_memory_size int64,
    3 persistent_memory_size int64, 4 device_persistent_memory_size int64,
    5 persistent_tensor_alloc_ids int64[], 6 device_persistent_tensor_alloc_ids int64[]
CostGraphDef: 1 node Node[], 2 cost AggregatedCost[]
Node: 1 name string, 2 device string, 3 id int32, 4 input_info InputInfo[],
    5 output_info OutputInfo[], 6 temporary_memory_size int64, 7 is_final bool,
    8 control_input int32[], 9 compute_cost int64, 10 host_temp_memory_size int64,
    11 device_temp_memory_size int64, 12 persistent_memory_size int64, 14 compute_time int64,
    15 memory_time int64, 16 device_persistent_memory_size int64, 17 inaccurate bool
InputInfo: 1 preceding_node int32, 2 preceding_port int32
OutputInfo: 1 size int64, 2 alias_input_port int64, 3 shape TensorShapeProto, 4 dtype DataType
AggregatedCost: 1 cost float, 2 dimension string
FunctionGraphs: 1 partition_graphs GraphDef[], 2 pre_optimization_graph GraphDef,
    3 post_optimization_graph GraphDef
SessionMetadata: 1 name string, 2 version int64
MetaGraphDef: 2 graph_def bytes
"""
# In the order of their numbers.
_DATA_TYPES = """
INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16
QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN
FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN
"""
_FULL_TYPES = """
UNSET=0 VAR=1 ANY=2 PRODUCT=3 NAMED=4 FOR_EACH=20 CALLABLE=100 BOOL=200 UINT8=201 UINT16=202
UINT32=203 UINT64=204 INT8=205 INT16=206 INT32=207 INT64=208 HALF=209 FLOAT=210 DOUBLE=211
COMPLEX64=212 COMPLEX128=213 STRING=214 BFLOAT16=215 TENSOR=1000 ARRAY=1001 OPTIONAL=1002
LITERAL=1003 ENCODED=1004 SHAPE_TENSOR=1005 DATASET=10102 RAGGED=10103 ITERATOR=10104
MUTEX_LOCK=10202 LEGACY_VARIANT=10203
"""

DATA_TYPES = {f"DT_{name}": number for number, name in enumerate(_DATA_TYPES.split())}
_REFERENCES = {f"{name}_REF": number + 100 for name, number in DATA_TYPES.items() if number}

_MESSAGES = declare(
    "tfrepair.graphs",
    {
        name: re.split(r",\s+", fields)
        for name, fields in re.findall(r"^(\w+): (.*(?:\n .*)*)", _FIELDS, re.MULTILINE)
    },
    {
        "DataType": DATA_TYPES | _REFERENCES,
        "FullTypeId": {f"TFT_{n}": int(i) for n, i in re.findall(r"(\w+)=(\d+)", _FULL_TYPES)},
    },
)

GraphDef = _MESSAGES["GraphDef"]
MetaGraphDef = _MESSAGES["MetaGraphDef"]
RunMetadata = _MESSAGES["RunMetadata"]
