// A module for LiteX's own simulator, which adds hartfuzz's Etherbone endpoint to it.
//
// The module prints its port on descriptor 3, since LiteX has stdout. The clock waits for the host's accesses.

#include <ucontext.h>

#include <cstring>
#include <type_traits>

#include "endpoint.h"

extern "C" {
#include "error.h"
#include "modules.h"
}

namespace {

constexpr int PORT_DESCRIPTOR = 3, POWER_ON_CYCLES = 16;

// The endpoint is a coroutine of LiteX's loop: a thread would add a wake-up to every access.
struct Bus {
    uint8_t *clock, *start, *is_write, *done;
    uint32_t *address, *write_data, *read_data;
    ucontext_t litex, endpoint;

    uint32_t read(uint32_t at) { return access(false, at, 0); }
    void write(uint32_t at, uint32_t word) { access(true, at, word); }

    uint32_t access(bool writes, uint32_t at, uint32_t word) {
        *is_write = writes;
        *address = at;
        *write_data = word;
        *start = 1;
        swapcontext(&endpoint, &litex);
        return *read_data;
    }
} bus;

void serve() {
    static Endpoint<Bus> endpoint;
    dprintf(PORT_DESCRIPTOR, "%u\n", endpoint.port());
    for (;;)
        endpoint.serve_one(bus);
}

int start(void *) { return RC_OK; }

int create(void **session, char *) {
    *session = &bus;
    if (getcontext(&bus.endpoint))
        return RC_ERROR;
    static char stack[1 << 20];
    bus.endpoint.uc_stack = {stack, 0, sizeof stack};
    makecontext(&bus.endpoint, serve, 0);
    return RC_OK;
}

int add_pads(void *, pad_list_s *list) {
    for (pad_s *pad = list->pads; pad->name; pad++) {
        const auto take = [&](const char *name, auto *&signal) {
            if (!std::strcmp(pad->name, name))
                signal = static_cast<std::remove_reference_t<decltype(signal)>>(pad->signal);
        };
        take("sys_clk", bus.clock);
        take("start", bus.start);
        take("write", bus.is_write);
        take("done", bus.done);
        take("address", bus.address);
        take("write_data", bus.write_data);
        take("read_data", bus.read_data);
    }
    return RC_OK;
}

int tick(void *, uint64_t) {
    static clk_edge_state_t edge;
    static uint64_t cycles;
    if (!clk_pos_edge(&edge, *bus.clock) || ++cycles < POWER_ON_CYCLES)
        return RC_OK;
    *bus.start = 0;
    if (cycles == POWER_ON_CYCLES || *bus.done)
        swapcontext(&bus.litex, &bus.endpoint);
    return RC_OK;
}

}  // namespace

extern "C" int litex_sim_ext_module_init(int (*register_module)(ext_module_s *)) {
    static char name[] = "endpoint";
    static ext_module_s module = {name, start, create, add_pads, nullptr, tick};
    return register_module(&module);
}
