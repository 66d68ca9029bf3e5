/* Etherbone packets, in the dialect of LiteEth: 32-bit addresses and data, and one record a packet
 * that holds either writes or reads. LiteEth corrupts anything else, so nothing else is encoded
 * and nothing else is accepted. No allocation and no I/O.
 */
#ifndef HARTFUZZ_ETHERBONE_H
#define HARTFUZZ_ETHERBONE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EB_MAX_WORDS 255
#define EB_MAX_BYTES (16 + 4 * EB_MAX_WORDS)

enum eb_kind {
    EB_PROBE,
    EB_PROBE_REPLY,
    /* `words` go to ascending addresses from `base`. The reply to a read has this form too. */
    EB_WRITE,
    /* `words` are addresses. The reply is a write to `base`, which therefore serves as a tag. */
    EB_READ
};

enum eb_status {
    EB_OK,
    EB_BAD_LENGTH,
    EB_BAD_MAGIC,
    /* Another version, width or byte enable, or a record that is empty or both writes and reads. */
    EB_UNSUPPORTED
};

struct eb_packet {
    enum eb_kind kind;
    uint32_t base;
    uint8_t count;
    uint32_t words[EB_MAX_WORDS];
};

/* Returns the number of bytes written, or 0 for a read or write of no words. */
size_t eb_encode(const struct eb_packet *packet, uint8_t bytes[EB_MAX_BYTES]);

enum eb_status eb_decode(const uint8_t *bytes, size_t length, struct eb_packet *packet);

#ifdef __cplusplus
}
#endif

#endif
