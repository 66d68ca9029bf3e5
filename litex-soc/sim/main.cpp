// The simulator: a Verilated SoC behind an Etherbone endpoint on loopback UDP.
//
// The clock runs only during bus accesses, so what the SoC does depends on the order of the
// host's packets and never on their timing.
//
//   Vsim [--like-a-board] [+fault:NAME;]...   prints its port, and serves until stdin closes
//   Vsim --script FILE                        plays bus accesses, and prints cycles and CPU seconds
//
// instruments.h has further arguments.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>
#include <thread>

#include "Vsim.h"
#include "Vsim___024root.h"
#include "constants.h"
#include "etherbone.h"
#include "host.h"
#include "instruments.h"
#include "registers.h"
#include "verilated.h"

namespace {

class Soc {
public:
    // Like a board, the SoC keeps its state from run to run and every access takes the bus.
    Soc(int argc, char **argv, bool like_a_board)
        : instruments_(context_, argc, argv), like_a_board_(like_a_board) {
        context_.threads(1);
        context_.commandArgs(argc, argv);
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

    uint64_t cycles() const { return cycles_; }

private:
    static constexpr int POWER_ON_CYCLES = 16;

    // A reset leaves registers, predictors and memories as they were. A new model does not.
    void power_cycle(uint32_t seed) {
        instruments_.detach(seed);
        top_.reset();
        top_ = std::make_unique<Vsim>(&context_);
        top_->host_start = 0;
        for (int i = 0; i < POWER_ON_CYCLES; i++)
            tick();
        instruments_.attach(*top_);
    }

    template <typename Memory> static void *word_in(Memory &memory, uint32_t offset) {
        return offset < sizeof memory ? reinterpret_cast<char *>(&memory) + (offset & ~3u) : nullptr;
    }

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

    // The SoC's bus has a timeout, so this always returns.
    uint32_t access(bool write, uint32_t address, uint32_t word) {
        top_->host_write = write;
        top_->host_address = address;
        top_->host_write_data = word;
        top_->host_start = 1;
        tick();
        top_->host_start = 0;
        while (!top_->host_done)
            tick();
        if (context_.gotFinish()) {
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
        cycles_++;
    }

    VerilatedContext context_;
    std::unique_ptr<Vsim> top_;
    Instruments instruments_;
    uint64_t cycles_ = 0;
    const bool like_a_board_;
};

class Endpoint {
public:
    Endpoint() : socket_(socket(AF_INET, SOCK_DGRAM, 0)) {
        sockaddr_in local{};
        local.sin_family = AF_INET;
        local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        socklen_t size = sizeof local;
        auto *address = reinterpret_cast<sockaddr *>(&local);
        if (socket_ < 0 || bind(socket_, address, size) || getsockname(socket_, address, &size))
            fail("cannot listen on loopback");
        port_ = ntohs(local.sin_port);
    }

    unsigned port() const { return port_; }

    void serve_one(Soc &soc) {
        uint8_t bytes[EB_MAX_BYTES + 1];
        sockaddr_storage sender;
        socklen_t size = sizeof sender;
        auto *peer = reinterpret_cast<sockaddr *>(&sender);
        const ssize_t length = recvfrom(socket_, bytes, sizeof bytes, 0, peer, &size);
        if (length < 0 && errno != EINTR && errno != ECONNREFUSED)
            fail("cannot receive");
        eb_packet request;
        if (length < 0 || eb_decode(bytes, length, &request) != EB_OK)
            return;
        // The first to probe owns the simulator: a stray packet cannot disturb its runs.
        if (request.kind == EB_PROBE && connect(socket_, peer, size))
            fail("cannot connect to the host");
        if (const eb_packet *reply = answer(soc, request))
            sendto(socket_, bytes, eb_encode(reply, bytes), 0, peer, size);
    }

private:
    // More than the host has in flight.
    static constexpr unsigned REMEMBERED_REPLIES = 64;

    const eb_packet *answer(Soc &soc, eb_packet &request) {
        switch (request.kind) {
        case EB_PROBE:
            request.kind = EB_PROBE_REPLY;
            return &request;
        case EB_WRITE:
            for (unsigned i = 0; i < request.count; i++)
                soc.write(request.base + 4 * i, request.words[i]);
            return nullptr;
        case EB_READ:
            return &read_once(soc, request);
        default:
            return nullptr;
        }
    }

    // An impatient host repeats a read under the same tag. Running it again would move the clock.
    const eb_packet &read_once(Soc &soc, const eb_packet &request) {
        eb_packet &reply = replies_[request.base % REMEMBERED_REPLIES];
        if (request.base == 0 || reply.base != request.base) {
            reply.kind = EB_WRITE;
            reply.base = request.base;
            reply.count = request.count;
            for (unsigned i = 0; i < request.count; i++)
                reply.words[i] = soc.read(request.words[i]);
        }
        return reply;
    }

    const int socket_;
    unsigned port_;
    eb_packet replies_[REMEMBERED_REPLIES] = {};
};

// Only the reads are measured: the writes before them load the program.
int play(Soc &soc, const char *path) {
    FILE *script = std::fopen(path, "r");
    if (!script)
        fail(path);
    char kind;
    unsigned address, word;
    uint64_t first_cycle = 0;
    std::clock_t start = 0;
    while (std::fscanf(script, " %c %x %x", &kind, &address, &word) == 3) {
        if (kind == 'r') {
            soc.read(address);
        } else {
            soc.write(address, word);
            first_cycle = soc.cycles();
            start = std::clock();
        }
    }
    std::printf("%llu cycles in %f s\n", static_cast<unsigned long long>(soc.cycles() - first_cycle),
                static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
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
    std::thread(exit_with_host).detach();
    Endpoint endpoint;
    std::printf("%u\n", endpoint.port());
    std::fflush(stdout);
    // Whatever the RTL prints joins the errors.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    Soc soc(argc, argv, argc > 1 && !std::strcmp(argv[1], "--like-a-board"));
    for (;;)
        endpoint.serve_one(soc);
}
