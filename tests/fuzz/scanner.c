/* A libFuzzer target for the C scanner. `make fuzz` builds and runs it under ASan and UBSan. */
#include <assert.h>

#include "frames.h"

static void scan_and_check(const uint8_t *data, size_t size, int64_t beyond, int64_t stop, int lost) {
    /* An exact copy, so that ASan sees a read of even one byte too many. */
    uint8_t *copy = malloc(size ? size : 1);
    memcpy(copy, data, size);
    Scan s = {.data = copy, .size = (int64_t)size, .file_size = (int64_t)size + beyond, .stop = stop,
              .lost = lost, .batch = {.max_rows = SIZE_MAX}};
    scan(&s);

    /* Every byte dealt with is in a value, another record or a gap. */
    const Batch *b = &s.batch;
    int64_t counted = 0;
    for (size_t i = 0; i < b->tags.count; i++) counted += ((Tag *)b->tags.items)[i].tally.size;
    for (size_t i = 0; i < FORM_COUNT - FORM_EMPTY; i++) counted += b->others[i].size;
    for (size_t i = 0; i < b->gaps.count; i++) counted += ((Gap *)b->gaps.items)[i].size;
    assert(counted == s.at && s.at <= s.size);
    assert(s.at || s.need || !size || !stop);
    free_batch(&s.batch);
    free(copy);
}

/* Random bytes never pass a checksum, so they are also tried as payloads with a one-byte length. */
static size_t frame_payloads(const uint8_t *data, size_t size, uint8_t *records) {
    size_t written = 0;
    while (size > 1) {
        uint64_t length = data[0] < size - 1 ? data[0] : size - 1;
        memcpy(records + written, &length, 8);
        memcpy(records + written + HEADER, data + 1, length);
        written += length + FRAMING;
        data += length + 1;
        size -= length + 1;
    }
    int sealed = seal(records, written);
    assert(sealed);
    return written;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    init_checksums();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    assert(crc_of(data, size) == ~crc_by_table(0xFFFFFFFFu, data, size));
    scan_and_check(data, size, 0, (int64_t)size, 0);
    scan_and_check(data, size, 1 << 20, (int64_t)size / 2, 1);

    uint8_t *records = malloc(FRAMING * size + 1);
    size_t written = frame_payloads(data, size, records);
    scan_and_check(records, written, 0, (int64_t)written, 0);
    if (written) {
        records[crc_of(data, size) % written] ^= (uint8_t)(1 << size % 8);
        scan_and_check(records, written - size % 3, (int64_t)(size % 3), (int64_t)written, 0);
    }
    free(records);
    return 0;
}
