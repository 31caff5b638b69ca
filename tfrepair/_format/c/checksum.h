/* Masked CRC-32C, on the processor's own instruction where it has one. */
#ifndef TFREPAIR_CHECKSUM_H
#define TFREPAIR_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER)
#define HOT static __forceinline
#else
#define HOT static inline __attribute__((always_inline))
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the C scanner is little-endian only; the Python scanner serves this machine"
#endif

HOT uint32_t load32(const uint8_t *p) { uint32_t v; memcpy(&v, p, 4); return v; }
HOT uint64_t load64(const uint8_t *p) { uint64_t v; memcpy(&v, p, 8); return v; }

/* Inline assembly needs no per-function target, so one scanner serves every processor. */
#if defined(__GNUC__) && defined(__x86_64__)
#define CRC_INSTRUCTION "sse4.2"
static int has_crc_instruction(void) { return __builtin_cpu_supports("sse4.2") != 0; }
HOT uint64_t crc_word(uint64_t crc, uint64_t word) {
    __asm__ volatile("crc32q %1, %0" : "+r"(crc) : "r"(word));
    return crc;
}
HOT uint32_t crc_half_word(uint32_t crc, uint32_t half) {
    __asm__ volatile("crc32l %1, %0" : "+r"(crc) : "r"(half));
    return crc;
}
HOT uint32_t crc_byte(uint32_t crc, uint8_t byte) {
    __asm__ volatile("crc32b %1, %0" : "+r"(crc) : "q"(byte));
    return crc;
}
#elif defined(__GNUC__) && defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))
#define CRC_INSTRUCTION "armv8"
#if defined(__linux__)
#include <sys/auxv.h>
static int has_crc_instruction(void) { return (getauxval(AT_HWCAP) & (1 << 7)) != 0; /* HWCAP_CRC32 */ }
#else
static int has_crc_instruction(void) { return 1; }
#endif
HOT uint64_t crc_word(uint64_t crc, uint64_t word) {
    __asm__ volatile(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    return crc;
}
HOT uint32_t crc_half_word(uint32_t crc, uint32_t half) {
    __asm__ volatile(".arch_extension crc\ncrc32cw %w0, %w0, %w1" : "+r"(crc) : "r"(half));
    return crc;
}
HOT uint32_t crc_byte(uint32_t crc, uint8_t byte) {
    __asm__ volatile(".arch_extension crc\ncrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"((uint32_t)byte));
    return crc;
}
#endif

enum { LANE = 1024 };

static int crc_in_hardware;
static uint32_t crc_table[8][256];
static uint32_t lane_table[4][256]; /* what LANE zero bytes make of each byte of a CRC */

static uint32_t crc_by_table(uint32_t crc, const uint8_t *p, size_t n) {
    for (; n >= 8; p += 8, n -= 8) {
        uint64_t word = load64(p) ^ crc;
        crc = 0;
        for (int i = 0; i < 8; i++) crc ^= crc_table[7 - i][(word >> 8 * i) & 255];
    }
    while (n--) crc = crc_table[0][(crc ^ *p++) & 255] ^ (crc >> 8);
    return crc;
}

static void init_checksums(void) {
    static const uint8_t zeros[LANE] = {0};
    for (uint32_t i = 0; i < 256; i++) {
        uint32_t crc = i;
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78u : 0);
        crc_table[0][i] = crc;
    }
    for (int k = 1; k < 8; k++)
        for (int i = 0; i < 256; i++)
            crc_table[k][i] = (crc_table[k - 1][i] >> 8) ^ crc_table[0][crc_table[k - 1][i] & 255];
    for (int k = 0; k < 4; k++)
        for (uint32_t i = 1; i < 256; i++) {
            uint32_t rest = i & (i - 1); /* a CRC is linear, so only single bits need computing */
            lane_table[k][i] = rest ? lane_table[k][rest] ^ lane_table[k][i ^ rest]
                                    : crc_by_table(i << 8 * k, zeros, LANE);
        }
#ifdef CRC_INSTRUCTION
    crc_in_hardware = has_crc_instruction();
#endif
}

#ifdef CRC_INSTRUCTION
HOT uint32_t skip_lane(uint64_t crc) {
    return lane_table[0][crc & 255] ^ lane_table[1][(crc >> 8) & 255] ^
           lane_table[2][(crc >> 16) & 255] ^ lane_table[3][(crc >> 24) & 255];
}

/* The instruction takes three cycles but can start every cycle, so three lanes run at once. */
static uint64_t crc_three_lanes(uint64_t a, const uint8_t *p) {
    uint64_t b = 0, c = 0;
    for (int i = 0; i < LANE; i += 16) {
        a = crc_word(a, load64(p + i));
        b = crc_word(b, load64(p + LANE + i));
        c = crc_word(c, load64(p + 2 * LANE + i));
        a = crc_word(a, load64(p + i + 8));
        b = crc_word(b, load64(p + LANE + i + 8));
        c = crc_word(c, load64(p + 2 * LANE + i + 8));
    }
    return skip_lane(skip_lane(a) ^ b) ^ c;
}
#endif

HOT uint32_t crc_of(const uint8_t *p, size_t n) {
#ifdef CRC_INSTRUCTION
    if (crc_in_hardware) {
        uint64_t crc = 0xFFFFFFFFu;
        for (; n >= 3 * LANE; p += 3 * LANE, n -= 3 * LANE) crc = crc_three_lanes(crc, p);
        for (; n >= 8; p += 8, n -= 8) crc = crc_word(crc, load64(p));
        if (n >= 4) { crc = crc_half_word((uint32_t)crc, load32(p)); p += 4; n -= 4; }
        while (n--) crc = crc_byte((uint32_t)crc, *p++);
        return ~(uint32_t)crc;
    }
#endif
    return ~crc_by_table(0xFFFFFFFFu, p, n);
}

HOT uint32_t checksum(const uint8_t *p, size_t n) {
    uint32_t crc = crc_of(p, n);
    return ((crc >> 15) | (crc << 17)) + 0xA282EAD8u;
}

#endif
