// The simulator: a Verilated SoC behind an Etherbone endpoint on loopback UDP.
//
// The clock runs only during bus accesses, so what the SoC does depends on the order of the
// host's packets and never on their timing.
//
//   Vsim [--like-a-board] [+fault:NAME;]...   prints its port, and serves until it is killed
//   Vsim --script FILE                        plays bus accesses, to train a profile-guided build
//
// instruments.h has further arguments.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "Vsim.h"
#include "Vsim___024root.h"
#include "constants.h"
#include "endpoint.h"
#include "host.h"
#include "instruments.h"
#include "registers.h"
#include "verilated.h"

namespace {

class Soc {
public:
    // With `like_a_board`, the SoC keeps its state from run to run and every access takes the bus.
    Soc(int argc, char **argv, bool like_a_board)
        : instruments_(argc, argv), argc_(argc), argv_(argv), like_a_board_(like_a_board) {
        power_cycle(0);
    }

    uint32_t read(uint32_t address) {
        uint32_t word = 0;
        if (const void *stored = backdoor(address))
            std::memcpy(&word, stored, sizeof word);
        else if (address != POWER_CYCLE_ADDRESS)
            word = access(false, address, 0);
        else
            instruments_.write_notes();
        return word;
    }

    void write(uint32_t address, uint32_t word) {
        if (void *stored = backdoor(address))
            std::memcpy(stored, &word, sizeof word);
        else if (address != POWER_CYCLE_ADDRESS)
            access(true, address, word);
        else if (!like_a_board_)
            power_cycle(word);
    }

private:
    static constexpr int POWER_ON_CYCLES = 16;

    // Replaces the model with a new one, because a reset alone would leave registers, predictors
    // and memories as they were.
    void power_cycle(uint32_t seed) {
        instruments_.detach();
        top_.reset();
        // Replace the context too: it remembers every model that it has had, and would trace dead
        // ones.
        context_.reset();
        context_ = std::make_unique<VerilatedContext>();
        context_->threads(1);
        context_->commandArgs(argc_, argv_);
        instruments_.prepare(*context_, seed);
        top_ = std::make_unique<Vsim>(context_.get());
        top_->host_start = 0;
        for (int i = 0; i < POWER_ON_CYCLES; i++)
            tick();
        instruments_.attach(*top_);
    }

    template <typename Memory> static void *word_in(Memory &memory, uint32_t offset) {
        return offset < sizeof memory ? reinterpret_cast<char *>(&memory) + (offset & ~3u) : nullptr;
    }

    // Where the model stores the word at `address`, or null if the access must go over the bus.
    void *backdoor(uint32_t address) {
        if (like_a_board_)
            return nullptr;
        auto *root = top_->rootp;
        const uint32_t offset = address - ORIGIN;
        if (offset >= HF_BANKS)
            return word_in(root->sim__DOT__hartfuzz_ram, offset - HF_BANKS);
        if (offset >= HF_LOG)
            return word_in(root->sim__DOT__hartfuzz_log, offset - HF_LOG);
        return word_in(root->sim__DOT__hartfuzz_monitor, offset - HF_MONITOR);
    }

    // Makes one access on the SoC's bus. That bus has a timeout, so the access always ends.
    uint32_t access(bool write, uint32_t address, uint32_t word) {
        top_->host_write = write;
        top_->host_address = address;
        top_->host_write_data = word;
        top_->host_start = 1;
        tick();
        top_->host_start = 0;
        while (!top_->host_done)
            tick();
        if (context_->gotFinish()) {
            std::fputs("the RTL called $finish\n", stderr);
            std::exit(1);
        }
        return top_->host_read_data;
    }

    void tick() {
        top_->sys_clk = 0;
        top_->eval();
        instruments_.clock_fell();
        top_->sys_clk = 1;
        top_->eval();
        instruments_.clock_rose();
    }

    std::unique_ptr<VerilatedContext> context_;
    std::unique_ptr<Vsim> top_;
    Instruments instruments_;
    const int argc_;
    char **const argv_;
    const bool like_a_board_;
};

int play(Soc &soc, const char *path) {
    FILE *script = std::fopen(path, "r");
    if (!script)
        fail(path);
    char kind;
    unsigned address, word;
    while (std::fscanf(script, " %c %x %x", &kind, &address, &word) == 3) {
        if (kind == 'r')
            soc.read(address);
        else
            soc.write(address, word);
    }
    std::fclose(script);
    return 0;
}

}  // namespace

int main(int argc, char **argv) {
    if (argc == 3 && !std::strcmp(argv[1], "--script")) {
        Soc soc(argc, argv, false);
        return play(soc, argv[2]);
    }
    std::signal(SIGINT, SIG_IGN);
    Endpoint<Soc> endpoint;
    std::printf("%u\n", endpoint.port());
    std::fflush(stdout);
    // Whatever the RTL prints goes to stderr.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    Soc soc(argc, argv, argc > 1 && !std::strcmp(argv[1], "--like-a-board"));
    for (;;)
        endpoint.serve_one(soc);
}
