/* Chooses rows, and writes records anew. `sift` and `rewrite` in the twin give the contract. */
#ifndef TFREPAIR_REWRITE_H
#define TFREPAIR_REWRITE_H

#include "frames.h"

/* Laid out as the struct of batch.py, which describes its fields. */
typedef struct { int64_t forms, low, high, every, seen, last; } Sieve;

/* Clears the mask of the rows that their sieve stops. Fails on a row that has no sieve. */
static int sift(const uint8_t *rows, uint8_t *mask, size_t count, Sieve *sieves, size_t sieve_count) {
    for (size_t i = 0; i < count; i++) {
        Row row;
        memcpy(&row, rows + i * sizeof row, sizeof row);
        size_t index = row.tag < 0 ? sieve_count - 1 : (size_t)row.tag;
        if (index >= sieve_count || row.form >= FORM_COUNT) return 0;
        Sieve *s = sieves + index;
        if (!mask[i] || !((uint64_t)s->forms >> row.form & 1)) continue;
        uint64_t number = (uint64_t)s->seen;
        s->seen = (int64_t)(number + 1);
        int is_skipped = s->every > 1 && number % (uint64_t)s->every && number != (uint64_t)s->last;
        if (is_skipped || row.step < s->low || row.step > s->high) mask[i] = 0;
    }
    return 1;
}

typedef struct {
    const uint8_t *mask, *steps; /* for each of `rows`, a byte and an int64; either may be NULL */
    size_t rows, row;
    Batch old_names; /* only its table of tags is used */
    List new_names;  /* a Slice for each of those */
    uint8_t *out;
    size_t size, capacity;
    int out_of_memory, is_changed;
} Rewriter;

/* What the top level of a payload holds. */
typedef struct {
    Slice payload;
    Merged summary;
    const uint8_t *last_summary; /* where that field begins, if the event is a summary */
    int64_t step;
    size_t values;
} Event;

enum { MAX_HEAD = 11 }; /* a key and a varint */

static void free_rewriter(Rewriter *r) {
    free_batch(&r->old_names);
    free(r->new_names.items);
    free(r->out);
}

/* The old names must all differ. */
static void add_name(Rewriter *r, Slice old, Slice new) {
    Slice *place = append(&r->old_names, &r->new_names, sizeof new);
    if (place && find_tag(&r->old_names, old, 1)) *place = new;
    else r->out_of_memory = 1;
}

static int grow_output(Rewriter *r, size_t more) {
    size_t capacity = r->size + more + r->capacity / 2;
    uint8_t *out = realloc(r->out, capacity);
    if (!out) { r->out_of_memory = 1; return 0; }
    r->out = out;
    r->capacity = capacity;
    return 1;
}

HOT int has_room(Rewriter *r, size_t more) { return more <= r->capacity - r->size || grow_output(r, more); }

HOT void put(Rewriter *r, const uint8_t *from, const uint8_t *to) {
    size_t size = (size_t)(to - from);
    if (!size || !has_room(r, size)) return;
    memcpy(r->out + r->size, from, size);
    r->size += size;
}

HOT size_t write_varint(uint8_t *p, uint64_t value) {
    size_t size = 0;
    for (; value > 127; value >>= 7) p[size++] = (uint8_t)(value | 128);
    p[size] = (uint8_t)value;
    return size + 1;
}

HOT void put_head(Rewriter *r, uint8_t key, uint64_t value) {
    if (!has_room(r, MAX_HEAD)) return;
    r->out[r->size] = key;
    r->size += 1 + write_varint(r->out + r->size + 1, value);
}

/* Begins a delimited field with one byte for its length, and returns where its content goes. */
HOT size_t open_field(Rewriter *r, uint8_t number) {
    put_head(r, (uint8_t)(number << 3 | DELIMITED), 0);
    return r->size;
}

HOT void close_field(Rewriter *r, size_t content) {
    uint8_t length[10];
    size_t size = r->size - content, wider = write_varint(length, size) - 1;
    if (r->out_of_memory || !has_room(r, wider)) return;
    if (wider) {
        memmove(r->out + content + wider, r->out + content, size);
        memcpy(r->out + content, length + 1, wider);
        r->size += wider;
    }
    r->out[content - 1] = length[0];
}

HOT int keeps(const Rewriter *r, size_t row) { return !r->mask || r->mask[row]; }

HOT int64_t step_of(const Rewriter *r, const Event *e, size_t row) {
    return r->steps ? (int64_t)load64(r->steps + 8 * row) : e->step;
}

HOT void read_event(Slice s, Event *e) {
    Slice none = {s.at, s.at};
    Field f, item;
    *e = (Event){.payload = s, .summary = {none, none, 5}};
    for (Slice from = s; read_field(&s, &f); from = s) {
        if (f.number == 2) e->step = (int64_t)f.value;
        else if (f.number == 5) {
            if (!e->last_summary) e->summary.outer = from;
            e->last_summary = from.at;
            while (read_field(&f.bytes, &item)) e->values += item.number == 1;
        } else if (f.number > 2 && f.number < 10) { /* the last member of a oneof wins */
            e->last_summary = NULL;
            e->values = 0;
        }
    }
}

HOT const Slice *new_name(Rewriter *r, Slice tag) {
    Tag *old = r->new_names.count ? find_tag(&r->old_names, tag, 0) : NULL;
    return old ? (Slice *)r->new_names.items + (old - (Tag *)r->old_names.tags.items) : NULL;
}

HOT void put_value(Rewriter *r, Slice raw, Slice value) {
    Slice tag = {value.at, value.at}, node_name = tag;
    Field f;
    for (Slice s = value; r->new_names.count && read_field(&s, &f);) {
        if (f.number == 1) tag = f.bytes;
        else if (f.number == 7) node_name = f.bytes;
    }
    const Slice *name = new_name(r, size_of(tag) ? tag : node_name);
    if (!name) {
        put(r, raw.at, raw.end);
        return;
    }
    size_t content = open_field(r, 1);
    put_head(r, 1 << 3 | DELIMITED, size_of(*name));
    put(r, name->at, name->end);
    for (const uint8_t *from = value.at; read_field(&value, &f); from = value.at)
        if (f.number != 1) put(r, from, value.at);
    close_field(r, content);
    r->is_changed = 1;
}

/* Writes the summary's fields up to the value of the row `stop`, and leaves `e` and `r` there. */
HOT void put_summary(Rewriter *r, Event *e, size_t stop) {
    size_t content = open_field(r, 5);
    Merged *m = &e->summary;
    Field f;
    for (;;) {
        Slice rest = m->inner;
        if (!read_field(&rest, &f)) {
            if (!read_field(&m->outer, &f)) break;
            if (f.number == 5) m->inner = f.bytes;
            continue;
        }
        if (f.number != 1) put(r, m->inner.at, rest.at);
        else if (r->row == stop) break;
        else if (keeps(r, r->row++)) put_value(r, (Slice){m->inner.at, rest.at}, f.bytes);
        m->inner = rest;
    }
    close_field(r, content);
}

HOT void put_record(Rewriter *r, Event *e, int64_t step, size_t stop) {
    static const uint8_t blank[HEADER] = {0};
    size_t start = r->size;
    int moves = step != e->step, owes_step = moves && step;
    Slice s = e->payload;
    Field f;
    put(r, blank, blank + HEADER);
    for (const uint8_t *from = s.at; read_field(&s, &f); from = s.at) {
        if (owes_step && f.number != 1) {
            put_head(r, 2 << 3 | VARINT, (uint64_t)step);
            owes_step = 0;
        }
        if (f.number == 5 && e->values) {
            if (from == e->last_summary) put_summary(r, e, stop);
        } else if (f.number != 2 || !moves) put(r, from, s.at);
    }
    if (owes_step) put_head(r, 2 << 3 | VARINT, (uint64_t)step);
    put(r, blank, blank + 4);
    r->row = stop;
    if (r->out_of_memory) return;
    uint64_t length = r->size - start - FRAMING;
    memcpy(r->out + start, &length, 8);
}

HOT uint8_t *copy_short(uint8_t *to, const uint8_t *from, size_t size) {
    if (size >= 8) {
        for (size_t i = 0; i + 8 < size; i += 8) memcpy(to + i, from + i, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else {
        for (size_t i = 0; i < size; i++) to[i] = from[i];
    }
    return to + size;
}

/* The fast path, for a scalar as writers lay it out: time, step, and one value that begins with
   its tag, with every length in one byte. Gives the same bytes as the general path, or declines. */
HOT int rewrite_short(Rewriter *r, Slice record) {
    Slice s = {record.at + HEADER, record.end - 4};
    Row stamp;
    Field f;
    if (((r->mask || r->steps) && r->row >= r->rows) || !read_stamp(&s, &stamp)) return 0;
    const uint8_t *p = s.at;
    size_t size = size_of(s);
    if (size < 7 || size > 129 || p[0] != (5 << 3 | DELIMITED) || p[1] != size - 2) return 0;
    if (p[2] != (1 << 3 | DELIMITED) || p[3] != size - 4) return 0;
    if (keeps(r, r->row)) {
        if (p[4] != (1 << 3 | DELIMITED) || !p[5] || p[5] > size - 6) return 0;
        Slice tag = {p + 6, p + 6 + p[5]}, rest = {tag.end, s.end};
        for (Slice left = rest; left.at < left.end;)
            if (!read_field(&left, &f) || f.number == 1) return 0;
        const Slice *name = new_name(r, tag);
        int64_t step = r->steps ? (int64_t)load64(r->steps + 8 * r->row) : stamp.step;
        if (name) tag = *name;
        size_t value_size = 2 + size_of(tag) + size_of(rest);
        if (value_size + 2 > 127 || !has_room(r, FRAMING + 9 + MAX_HEAD + 4 + value_size)) return 0;

        uint8_t *payload = r->out + r->size + HEADER;
        const uint8_t *time = record.at + HEADER;
        uint8_t *to = copy_short(payload, time, step == stamp.step ? (size_t)(p - time) : 9);
        if (step != stamp.step && step) {
            *to++ = 2 << 3 | VARINT;
            to += write_varint(to, (uint64_t)step);
        }
        uint8_t heads[] = {p[0], (uint8_t)(value_size + 2), p[2], (uint8_t)value_size, p[4], (uint8_t)size_of(tag)};
        memcpy(to, heads, sizeof heads);
        to = copy_short(copy_short(to + sizeof heads, tag.at, size_of(tag)), rest.at, size_of(rest));
        uint64_t length = (uint64_t)(to - payload);
        memcpy(payload - HEADER, &length, 8);
        r->size += (size_t)length + FRAMING;
    }
    r->row++;
    return 1;
}

/* Fails if the event has more rows than are left. */
static int rewrite_record(Rewriter *r, Slice record) {
    Event e;
    read_event((Slice){record.at + HEADER, record.end - 4}, &e);
    size_t start = r->size, end = r->row + (e.values ? e.values : 1);
    if ((r->mask || r->steps) && end > r->rows) return 0;
    r->is_changed = 0;
    for (size_t row = r->row; row < end; row++)
        r->is_changed |= !keeps(r, row) || step_of(r, &e, row) != e.step;
    for (size_t row = r->is_changed || r->new_names.count ? r->row : end; row < end;) {
        if (!keeps(r, row)) { row++; continue; }
        int64_t step = step_of(r, &e, row);
        while (row < end && (!keeps(r, row) || step_of(r, &e, row) == step)) row++;
        put_record(r, &e, step, row);
    }
    if (!r->is_changed) {
        r->size = start;
        put(r, record.at, record.end);
    }
    r->row = end;
    return 1;
}

/* Fails on a bad checksum, or if the records have another number of rows than was given. */
static int rewrite(Rewriter *r, Slice s) {
    has_room(r, size_of(s) + size_of(s) / 4);
    while (s.at < s.end && !r->out_of_memory) {
        if (size_of(s) < FRAMING || !is_header(s.at) || load64(s.at) > size_of(s) - FRAMING) return 0;
        size_t length = (size_t)load64(s.at);
        if (checksum(s.at + HEADER, length) != load32(s.at + HEADER + length)) return 0;
        Slice record = {s.at, s.at + length + FRAMING};
        if (!rewrite_short(r, record) && !rewrite_record(r, record)) return 0;
        s.at = record.end;
    }
    r->out_of_memory |= r->old_names.out_of_memory;
    if (!r->out_of_memory) seal(r->out, r->size); /* quicker here than on bytes just written */
    return !(r->mask || r->steps) || r->row == r->rows;
}

#endif
