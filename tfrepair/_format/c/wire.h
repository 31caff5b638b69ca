/* The protobuf wire format, and a check that an Event parses in all of TensorBoard's loaders. */
#ifndef TFREPAIR_WIRE_H
#define TFREPAIR_WIRE_H

#include "checksum.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, GROUP = 3, GROUP_END = 4, FIXED32 = 5 };
enum { MAX_GROUP_DEPTH = 32 };

typedef struct { const uint8_t *at, *end; } Slice;
typedef struct { uint32_t number, type; uint64_t value; Slice bytes; } Field;

HOT size_t size_of(Slice s) { return (size_t)(s.end - s.at); }

HOT int read_varint(Slice *s, int max_bytes, uint64_t *out) {
    uint64_t value = 0;
    for (int i = 0; i < max_bytes && s->at < s->end; i++) {
        uint8_t byte = *s->at++;
        value |= (uint64_t)(byte & 127) << 7 * i;
        if (byte < 128) { *out = value; return i < 9 || byte < 2; }
    }
    return 0;
}

/* Reads a field's key and its number or length; `size` is how many bytes of content follow. */
HOT int read_head(Slice *s, Field *f, uint64_t *size) {
    uint64_t key;
    if (!read_varint(s, 5, &key) || key >> 32 || key < 8) return 0;
    f->number = (uint32_t)(key >> 3);
    f->type = key & 7;
    f->value = 0;
    *size = f->type == FIXED64 ? 8 : f->type == FIXED32 ? 4 : 0;
    if (f->type == VARINT) return read_varint(s, 10, &f->value);
    if (f->type == DELIMITED) return read_varint(s, 5, size);
    return f->type <= FIXED32;
}

HOT int read_flat_field(Slice *s, Field *f) {
    uint64_t size;
    if (!read_head(s, f, &size) || size > size_of(*s)) return 0;
    f->bytes = (Slice){s->at, s->at + size};
    s->at += size;
    return 1;
}

static int skip_group(Slice *s, uint32_t number, int depth) {
    Field f;
    while (depth < MAX_GROUP_DEPTH && read_flat_field(s, &f)) {
        if (f.type == GROUP_END) return f.number == number;
        if (f.type == GROUP && !skip_group(s, f.number, depth + 1)) return 0;
    }
    return 0;
}

HOT int read_field(Slice *s, Field *f) {
    if (!read_flat_field(s, f) || f->type == GROUP_END) return 0;
    return f->type != GROUP || skip_group(s, f->number, 0);
}

static int is_utf8(Slice s) {
    while (s.at < s.end) {
        uint8_t lead = *s.at++;
        if (lead < 0x80) continue;
        size_t more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
        if (lead < 0xC2 || lead > 0xF4 || more > size_of(s)) return 0;
        if (*s.at < (lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80)) return 0;
        if (*s.at > (lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF)) return 0;
        while (more--) if ((*s.at++ & 0xC0) != 0x80) return 0;
    }
    return 1;
}

/* The same messages as _events/schema.py: what each field number holds. */
enum {
    UNKNOWN, INT, F32, F64, BYTES, TEXT, INTS, F32S, F64S,
    EVENT, SOURCE, LOG, SESSION, TAGGED, SUMMARY, VALUE, METADATA, PLUGIN,
    IMAGE, HISTOGRAM, AUDIO, TENSOR, SHAPE, DIM, OPAQUE, SCHEMA_END
};
enum { MAX_FIELD = 18 };

static const uint8_t SCHEMA[SCHEMA_END][MAX_FIELD + 1] = {
    [EVENT] = {0, F64, INT, TEXT, BYTES, SUMMARY, LOG, SESSION, TAGGED, BYTES, SOURCE},
    [SOURCE] = {0, TEXT},
    [LOG] = {0, INT, TEXT},
    [SESSION] = {0, INT, TEXT, TEXT},
    [TAGGED] = {0, TEXT, BYTES},
    [SUMMARY] = {0, VALUE},
    [VALUE] = {0, BYTES, F32, BYTES, IMAGE, HISTOGRAM, AUDIO, TEXT, TENSOR, METADATA},
    [METADATA] = {0, PLUGIN, TEXT, TEXT, INT},
    [PLUGIN] = {0, TEXT, BYTES},
    [IMAGE] = {0, INT, INT, INT, BYTES},
    [HISTOGRAM] = {0, F64, F64, F64, F64, F64, F64S, F64S},
    [AUDIO] = {0, F32, INT, INT, BYTES, TEXT},
    [TENSOR] = {0, INT, SHAPE, INT, BYTES, F32S, F64S, INTS, BYTES, F32S, INTS, INTS, F64S, INTS,
                OPAQUE, OPAQUE, INTS, INTS, BYTES},
    [SHAPE] = {0, UNKNOWN, DIM, INT},
    [DIM] = {0, INT, TEXT},
};

static int are_varints(Slice s) {
    uint64_t ignored;
    while (s.at < s.end) if (!read_varint(&s, 10, &ignored)) return 0;
    return 1;
}

/* A known field of the wrong wire type fails: Python would skip it, but the Rust server stops. */
static int parses(Slice s, int message) {
    Field f;
    while (s.at < s.end) {
        if (!read_field(&s, &f)) return 0;
        int holds = f.number <= MAX_FIELD ? SCHEMA[message][f.number] : UNKNOWN;
        int delimited = f.type == DELIMITED, ok;
        switch (holds) {
        case UNKNOWN: ok = 1; break;
        case INT: ok = f.type == VARINT; break;
        case F32: ok = f.type == FIXED32; break;
        case F64: ok = f.type == FIXED64; break;
        case BYTES: ok = delimited; break;
        case TEXT: ok = delimited && is_utf8(f.bytes); break;
        case INTS: ok = delimited ? are_varints(f.bytes) : f.type == VARINT; break;
        case F32S: ok = delimited ? size_of(f.bytes) % 4 == 0 : f.type == FIXED32; break;
        case F64S: ok = delimited ? size_of(f.bytes) % 8 == 0 : f.type == FIXED64; break;
        default: ok = delimited && parses(f.bytes, holds);
        }
        if (!ok) return 0;
    }
    return 1;
}

/* Whether the first fields of a payload fit its length, judged in constant time from `known`. */
static int could_parse(Slice known, uint64_t length) {
    const uint8_t *start = known.at;
    for (int hops = 0; hops < 8 && known.at < known.end; hops++) {
        Field f;
        uint64_t size;
        int cut_short = size_of(known) < 15 && (uint64_t)(known.end - start) < length;
        if (!read_head(&known, &f, &size)) return cut_short;
        if (f.type == GROUP) return 1;
        if (f.type == GROUP_END || size > length - (uint64_t)(known.at - start)) return 0;
        if (size > size_of(known)) return 1;
        known.at += size;
    }
    return 1;
}

#endif
