// A simulator's optional instruments, each chosen at build time: assertions, waveforms and coverage.
//
//   +notes=DIR         the folder for notes.txt, trace.fst and coverage.dat
//   +watch=PC          notes when a pc register of the core last came to this hexadecimal address
//   +trace=FIRST-LAST  the cycles for trace.fst
//
// Cycles count from power-on, and each takes 10 ns of the waveform. A line of notes.txt is one of
//
//   cycles N
//   assertion CYCLE LINE FILE TEXT
//   seen PC CYCLE SIGNAL
//
// with tabs between the fields.
#pragma once

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "Vsim.h"
#include "constants.h"
#include "host.h"
#include "verilated.h"
#if VM_TRACE
#include <regex>

#include "verilated_fst_c.h"
#include "verilated_syms.h"
#endif
#if VM_COVERAGE
#include "verilated_cov.h"
#endif

class Instruments {
public:
    Instruments(int argc, char **argv) {
        for (int i = 1; i < argc; i++) {
            uint64_t pc;
            if (!std::strncmp(argv[i], "+notes=", 7))
                folder_ = argv[i] + 7;
            else if (std::sscanf(argv[i], "+watch=%" SCNx64, &pc) == 1)
                sightings_[pc] = {};
            else
                std::sscanf(argv[i], "+trace=%" SCNu64 "-%" SCNu64, &first_traced_, &last_traced_);
        }
    }

    // Closes the waveform and forgets the model. Call this before the model is destroyed.
    void detach() {
#if VM_TRACE
        trace_.reset();
        pcs_.clear();
        top_ = nullptr;
#endif
    }

    // Sets up `context` before a model is made. With assertions, `seed` decides its start state.
    void prepare(VerilatedContext &context, uint32_t seed) {
        context_ = &context;
        context.traceEverOn(VM_TRACE);
        if (CHECKED) {
            context.randReset(2);
            // Set a bit to keep the seed nonzero: given 0, Verilator draws a seed of its own.
            context.randSeed(seed >> 1 | 1 << 30);
        }
    }

    // Starts to observe `top`, after its first reset. Assertions that failed earlier are forgotten.
    void attach([[maybe_unused]] Vsim &top) {
        cycle_ = 0;
        failed_.clear();
#if VM_TRACE
        top_ = &top;
        find_pcs();
#endif
    }

    void clock_fell() { dump(10 * cycle_ + 5); }

    void clock_rose() {
        cycle_++;
        dump(10 * cycle_);
#if VM_TRACE
        for (Pc &pc : pcs_) {
            const uint64_t value = pc.wide ? *static_cast<QData *>(pc.data) : *static_cast<IData *>(pc.data);
            if (value != pc.last && sightings_.count(value))
                sightings_[value] = {cycle_, pc.name};
            pc.last = value;
        }
#endif
    }

    // Records the first assertion that fails. The run goes on, so that the host can read the harts.
    static void assertion_failed(const char *file, int line) {
        static const struct { const char *file; int line; const char *text; } TEXTS[] = {
#include "assertions.h"
            {"", 0, ""}};
        if (!failed_.empty())
            return;
        failed_ = std::to_string(cycle_) + "\t" + std::to_string(line) + "\t" + file + "\t";
        for (const auto &known : TEXTS)
            if (known.line == line && !std::strcmp(known.file, file))
                failed_ += known.text;
    }

    void write_notes() {
        const std::string path = folder_ + "/notes.txt";
        FILE *notes = std::fopen(path.c_str(), "w");
        if (!notes)
            fail(path.c_str());
        std::fprintf(notes, "cycles\t%" PRIu64 "\n", cycle_);
        if (!failed_.empty())
            std::fprintf(notes, "assertion\t%s\n", failed_.c_str());
        for (const auto &pair : sightings_)
            if (pair.second.cycle)
                std::fprintf(notes, "seen\t%" PRIu64 "\t%" PRIu64 "\t%s\n", pair.first, pair.second.cycle,
                             pair.second.signal.c_str());
        if (std::fclose(notes))
            fail(path.c_str());
        detach();
#if VM_COVERAGE
        context_->coveragep()->write((folder_ + "/coverage.dat").c_str());
#endif
    }

private:
    // When, and in which signal, a watched address was last seen as a pc.
    struct Sighting {
        uint64_t cycle;
        std::string signal;
    };

#if VM_TRACE
    struct Pc {
        void *data;
        bool wide;
        uint64_t last;
        std::string name;
    };

    // Finds the signals named like a pc. If some names suggest the retiring instruction's pc, only
    // those signals are watched.
    void find_pcs() {
        static const std::regex PC("(^|_)pc$", std::regex::icase);
        static const std::regex LATE("^wb_|writeback|commit|retire", std::regex::icase);
        std::vector<Pc> late;
        for (const auto &scope : *context_->scopeNameMap()) {
            if (!scope.second->varsp())
                continue;
            for (const auto &variable : *scope.second->varsp()) {
                const auto type = variable.second.vltype();
                if (!std::regex_search(variable.first, PC) || (type != VLVT_UINT32 && type != VLVT_UINT64))
                    continue;
                const std::string name = std::string(scope.first) + "." + variable.first;
                pcs_.push_back({variable.second.datap(), type == VLVT_UINT64, 0, name});
                if (std::regex_search(variable.first, LATE))
                    late.push_back(pcs_.back());
            }
        }
        if (!late.empty())
            pcs_ = late;
    }

    void dump(uint64_t time) {
        if (!top_ || cycle_ < first_traced_ || cycle_ > last_traced_)
            return;
        if (!trace_) {
            trace_ = std::make_unique<VerilatedFstC>();
            top_->trace(trace_.get(), 99);
            trace_->open((folder_ + "/trace.fst").c_str());
        }
        trace_->dump(time);
    }

    Vsim *top_ = nullptr;
    std::unique_ptr<VerilatedFstC> trace_;
    std::vector<Pc> pcs_;
#else
    void dump(uint64_t) {}
#endif

    // This state is static, since Verilator reports a failure through a plain function.
    static inline uint64_t cycle_;
    static inline std::string failed_;
    VerilatedContext *context_ = nullptr;
    std::string folder_ = ".";
    std::map<uint64_t, Sighting> sightings_;
    uint64_t first_traced_ = 1, last_traced_ = 0;
};

#if CHECKED
void vl_stop(const char *file, int line, const char *) { Instruments::assertion_failed(file, line); }
void vl_finish(const char *file, int line, const char *) { Instruments::assertion_failed(file, line); }
#endif
