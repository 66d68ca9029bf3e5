// A simulated board: a Verilated SoC whose clock runs freely, behind the pins of its two links.
//
//   board [--latency CYCLES] [--unkind] [--until-eof] [--fault NAME]...
//
// The board prints its two values for --target, a line each. --latency delays each of the host's
// packets, to model a network's round trip. With --until-eof the board ends when stdin closes.
//
// --unkind makes the links behave like real ones: the serial port gets an FTDI chip's latency
// timer, and the network gets damaged frames and other stations' traffic. With --until-eof, such a
// board prints its counts of round trips and of those frames as it ends.

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <thread>

#include "Vsim.h"
#include "constants.h"
#include "ethernet.h"
#include "host.h"
#include "uart.h"
#include "verilated.h"

namespace {

// The host's socket and terminal are served once in CYCLES_PER_EXCHANGE cycles.
constexpr unsigned CYCLES_PER_EXCHANGE = 64, RESET_CYCLES = 1024;
// After twice UARTBone's timeout an idle SoC no longer changes, so the clock stops until input comes.
constexpr uint64_t IDLE_CYCLES = CLOCK / 5;

constexpr std::chrono::milliseconds FTDI_LATENCY_TIMER(16), NO_TIMER(0);

bool is_planted(const std::string &fault) { return std::strstr(FAULTS, (" " + fault + " ").c_str()); }

void wait_for_end_of_input() {
    char byte;
    for (ssize_t got; (got = ::read(STDIN_FILENO, &byte, 1)) != 0;)
        if (got < 0 && errno != EINTR)
            break;
}

}  // namespace

int main(int argc, char **argv) {
    VerilatedContext context;
    context.threads(1);
    context.commandArgs(1, argv);
    uint64_t latency = 0;
    bool is_unkind = false, until_eof = false;
    for (int i = 1; i < argc; i++) {
        if (!std::strcmp(argv[i], "--latency") && i + 1 < argc) {
            latency = std::strtoull(argv[++i], nullptr, 10);
        } else if (!std::strcmp(argv[i], "--until-eof")) {
            until_eof = true;
        } else if (!std::strcmp(argv[i], "--unkind")) {
            is_unkind = true;
        } else if (!std::strcmp(argv[i], "--fault") && i + 1 < argc && is_planted(argv[i + 1])) {
            const std::string plus = "+fault:" + std::string(argv[++i]) + ";";
            const char *added[] = {plus.c_str()};
            context.commandArgsAdd(1, added);
        } else {
            std::fputs("usage: board [--latency CYCLES] [--unkind] [--until-eof] [--fault NAME]...\n"
                       "faults in this build:" FAULTS "\n", stderr);
            return 2;
        }
    }
    // Start the model before printing the targets: a large one takes seconds, which is longer than
    // a host waits.
    Vsim top(&context);
    top.eval();
    Ethernet ethernet(latency / 2, is_unkind);
    Uart uart(CLOCK / BAUD, is_unkind ? FTDI_LATENCY_TIMER : NO_TIMER);
    std::printf("udp://127.0.0.2:%u\nserial:%s@%u\n", ethernet.port(), uart.path(), BAUD);
    std::fflush(stdout);
    if (until_eof)
        std::thread([&] {
            wait_for_end_of_input();
            if (is_unkind)
                std::printf("%" PRIu64 " round trips on the serial port\n%" PRIu64 " unkind frames\n",
                            uart.round_trips(), ethernet.unkind_frames());
            std::fflush(stdout);
            std::_Exit(0);
        }).detach();

    uint64_t idle = 0, uptime = 0;
    bool has_carrier = false;
    while (!context.gotFinish()) {
        if (idle > IDLE_CYCLES) {
            pollfd links[] = {{ethernet.descriptor(), POLLIN, 0}, {uart.descriptor(), POLLIN, 0}};
            poll(links, 2, -1);
        }
        ethernet.exchange();
        uart.exchange();
        idle = top.busy || ethernet.active() || uart.active() ? 0 : idle + CYCLES_PER_EXCHANGE;
        // After reset, stop the PHY's clock until the first packet comes. That speeds up the
        // simulation for a host that uses only the UART.
        has_carrier |= ethernet.active();
        const bool phy_runs = has_carrier || uptime < RESET_CYCLES;
        uptime += CYCLES_PER_EXCHANGE;

        for (unsigned cycle = 0; cycle < CYCLES_PER_EXCHANGE; cycle++) {
            top.sys_clk = 0;
            top.serial_rx = uart.step(top.serial_tx);
            if (cycle % 2) {
                const auto pins = ethernet.step({top.eth_tx_en != 0, top.eth_tx_data});
                top.eth_rx_dv = pins.valid;
                top.eth_rx_data = pins.nibble;
            }
            top.eval();
            top.sys_clk = 1;
            top.eth_clocks_tx = top.eth_clocks_rx = phy_runs && cycle % 2;
            top.eval();
        }
    }
    std::fputs("the RTL called $finish\n", stderr);
    return 1;
}
