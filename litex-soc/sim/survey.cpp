// The simulator for attach/survey.py: a CPU on a memory that answers at every address, and ignores
// writes.
//
//   Vsim CYCLES STOP LINGER [ADDRESS=WORD]...
//
// It runs for CYCLES cycles, or until LINGER cycles after an access to the address STOP, which may
// be "any". It prints each access as "@ CYCLE ADDRESS [WRITTEN]". Addresses and words are in hex.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unordered_map>

#include "Vsim.h"
#include "verilated.h"

int main(int argc, char **argv) {
    constexpr long RESET_CYCLES = 16;
    if (argc < 4)
        return 2;
    long end = std::atol(argv[1]);
    const bool stops_at_any = !std::strcmp(argv[2], "any");
    const uint32_t stop = std::strtoul(argv[2], nullptr, 16);
    std::unordered_map<uint32_t, uint32_t> memory;
    for (int i = 4; i < argc; i++) {
        unsigned address, word;
        if (std::sscanf(argv[i], "%x=%x", &address, &word) == 2)
            memory[address] = word;
    }

    VerilatedContext context;
    context.threads(1);
    context.commandArgs(1, argv);
    Vsim top(&context);
    for (long cycle = -RESET_CYCLES; cycle <= end && !context.gotFinish(); cycle++) {
        top.cpu_reset = cycle < 0;
        top.sys_clk = 0;
        top.eval();
        if (top.bus_read)
            std::printf("\n@ %ld %x\n", cycle, top.bus_address);
        if (top.bus_write_mask)
            std::printf("\n@ %ld %x %x\n", cycle, top.bus_address, top.bus_write_data);
        if ((top.bus_read || top.bus_write_mask) && (stops_at_any || top.bus_address == stop))
            end = std::min(end, cycle + std::atol(argv[3]));
        top.bus_read_data = top.bus_read ? memory[top.bus_address] : 0;
        top.sys_clk = 1;
        top.eval();
    }
    return 0;
}
