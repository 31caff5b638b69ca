"""The messages of an event file. `c/wire.h` holds the same table for the C scanner.

Tags are bytes, so that one that is not UTF-8 can be read and mended. Enums are plain integers.
"""

from tfrepair._format.declare import declare

_MESSAGES = declare(
    "tfrepair.events",
    {
        "Event": [
            "1 wall_time double",
            "2 step int64",
            "3 file_version string what",
            "4 graph_def bytes what",
            "5 summary Summary what",
            "6 log_message LogMessage what",
            "7 session_log SessionLog what",
            "8 tagged_run_metadata TaggedRunMetadata what",
            "9 meta_graph_def bytes what",
            "10 source_metadata SourceMetadata",
        ],
        "SourceMetadata": ["1 writer string"],
        "LogMessage": ["1 level int32", "2 message string"],
        "SessionLog": ["1 status int32", "2 checkpoint_path string", "3 msg string"],
        "TaggedRunMetadata": ["1 tag string", "2 run_metadata bytes"],
        "Summary": ["1 value Value[]"],
        "Value": [
            "1 tag bytes",
            "2 simple_value float value",
            "3 obsolete_old_style_histogram bytes value",
            "4 image Image value",
            "5 histo Histogram value",
            "6 audio Audio value",
            "8 tensor Tensor value",
            "7 node_name string",
            "9 metadata SummaryMetadata",
        ],
        "SummaryMetadata": [
            "1 plugin_data PluginData",
            "2 display_name string",
            "3 summary_description string",
            "4 data_class int32",
        ],
        "PluginData": ["1 plugin_name string", "2 content bytes"],
        "Image": [
            "1 height int32",
            "2 width int32",
            "3 colorspace int32",
            "4 encoded_image_string bytes",
        ],
        "Histogram": [
            "1 min double",
            "2 max double",
            "3 num double",
            "4 sum double",
            "5 sum_squares double",
            "6 bucket_limit double[]",
            "7 bucket double[]",
        ],
        "Audio": [
            "1 sample_rate float",
            "2 num_channels int64",
            "3 length_frames int64",
            "4 encoded_audio_string bytes",
            "5 content_type string",
        ],
        "Tensor": [
            "1 dtype int32",
            "2 tensor_shape Shape",
            "3 version_number int32",
            "4 tensor_content bytes",
            "5 float_val float[]",
            "6 double_val double[]",
            "7 int_val int32[]",
            "8 string_val bytes[]",
            "9 scomplex_val float[]",
            "10 int64_val int64[]",
            "11 bool_val bool[]",
            "12 dcomplex_val double[]",
            "13 half_val int32[]",
            "14 resource_handle_val Opaque[]",
            "15 variant_val Opaque[]",
            "16 uint32_val uint32[]",
            "17 uint64_val uint64[]",
            "18 float8_val bytes",
        ],
        "Shape": ["2 dim Dim[]", "3 unknown_rank bool"],
        "Dim": ["1 size int64", "2 name string"],
        "Opaque": [],
    },
)

Event = _MESSAGES["Event"]
Value = _MESSAGES["Value"]
