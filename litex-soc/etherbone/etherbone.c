#include "etherbone.h"

#include <string.h>

enum {
    MAGIC_HIGH = 0x4e,
    MAGIC_LOW = 0x6f,
    VERSION = 0x10,
    FLAG_PROBE = 1,
    FLAG_PROBE_REPLY = 2,
    WIDTHS_32 = 0x44,
    ALL_BYTES = 0x0f
};

/* Offsets in a packet. */
enum { FLAGS = 2, WIDTHS = 3, RECORD = 8, BYTE_ENABLE = 9, WRITES = 10, READS = 11, BASE = 12, WORDS = 16 };

static void put_word(uint8_t *bytes, uint32_t word) {
    for (int i = 0; i < 4; i++)
        bytes[i] = (uint8_t)(word >> (24 - 8 * i));
}

static uint32_t get_word(const uint8_t *bytes) {
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

size_t eb_encode(const struct eb_packet *packet, uint8_t bytes[EB_MAX_BYTES]) {
    memset(bytes, 0, WORDS);
    bytes[0] = MAGIC_HIGH;
    bytes[1] = MAGIC_LOW;
    bytes[FLAGS] = VERSION;
    bytes[WIDTHS] = WIDTHS_32;
    if (packet->kind == EB_PROBE || packet->kind == EB_PROBE_REPLY) {
        bytes[FLAGS] |= packet->kind == EB_PROBE ? FLAG_PROBE : FLAG_PROBE_REPLY;
        return BASE;
    }
    if (packet->count == 0)
        return 0;
    bytes[BYTE_ENABLE] = ALL_BYTES;
    bytes[packet->kind == EB_WRITE ? WRITES : READS] = packet->count;
    put_word(bytes + BASE, packet->base);
    for (int i = 0; i < packet->count; i++)
        put_word(bytes + WORDS + 4 * i, packet->words[i]);
    return WORDS + 4 * (size_t)packet->count;
}

enum eb_status eb_decode(const uint8_t *bytes, size_t length, struct eb_packet *packet) {
    if (length < RECORD)
        return EB_BAD_LENGTH;
    if (bytes[0] != MAGIC_HIGH || bytes[1] != MAGIC_LOW)
        return EB_BAD_MAGIC;
    if ((bytes[FLAGS] & 0xf0) != VERSION || bytes[WIDTHS] != WIDTHS_32)
        return EB_UNSUPPORTED;
    if (bytes[FLAGS] & (FLAG_PROBE | FLAG_PROBE_REPLY)) {
        packet->kind = bytes[FLAGS] & FLAG_PROBE ? EB_PROBE : EB_PROBE_REPLY;
        packet->base = 0;
        packet->count = 0;
        return EB_OK;
    }
    if (length < WORDS)
        return EB_BAD_LENGTH;
    if (bytes[BYTE_ENABLE] != ALL_BYTES || !bytes[WRITES] == !bytes[READS])
        return EB_UNSUPPORTED;
    packet->kind = bytes[WRITES] ? EB_WRITE : EB_READ;
    packet->count = bytes[WRITES] | bytes[READS];
    if (length != WORDS + 4 * (size_t)packet->count)
        return EB_BAD_LENGTH;
    packet->base = get_word(bytes + BASE);
    for (int i = 0; i < packet->count; i++)
        packet->words[i] = get_word(bytes + WORDS + 4 * i);
    return EB_OK;
}
