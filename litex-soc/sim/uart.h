// A UART's two pins behind a pseudo-terminal: 8 data bits, no parity, 1 stop bit.
#pragma once

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <deque>
#include <string>

#include "host.h"

class Uart {
public:
    using Clock = std::chrono::steady_clock;

    // As in an FTDI chip, bytes that do not fill a USB packet wait for `latency_timer`, in real time.
    Uart(unsigned cycles_per_bit, Clock::duration latency_timer)
        : terminal_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK)), cycles_per_bit_(cycles_per_bit),
          latency_timer_(latency_timer) {
        if (terminal_ < 0 || grantpt(terminal_) || unlockpt(terminal_))
            fail("cannot make a pseudo-terminal");
        // Keep the host's end open, so that the terminal stays raw and usable when no host has it
        // open.
        const int far_end = open(path(), O_RDWR | O_NOCTTY);
        termios settings;
        if (far_end < 0 || tcgetattr(far_end, &settings))
            fail("cannot open the pseudo-terminal");
        cfmakeraw(&settings);
        tcsetattr(far_end, TCSANOW, &settings);
    }

    const char *path() const { return ptsname(terminal_); }
    int descriptor() const { return terminal_; }
    bool active() const { return !to_soc_.empty() || !to_host_.empty() || sampled_; }
    // How often the host has sent again after it had received all replies.
    uint64_t round_trips() const { return round_trips_; }

    // Moves bytes between the terminal and the UART's queues. Bytes that the terminal has no room
    // for are lost, as on a real line.
    void exchange() {
        char bytes[256];
        const ssize_t length = to_soc_.size() < sizeof bytes ? read(terminal_, bytes, sizeof bytes) : 0;
        if (length > 0) {
            round_trips_ += has_replied_ && !active();
            has_replied_ = false;
            to_soc_.insert(to_soc_.end(), bytes, bytes + length);
        }
        if (to_host_.empty())
            return;
        const bool is_due = Clock::now() - held_since_ >= latency_timer_;
        const size_t count = is_due ? to_host_.size() : to_host_.size() / USB_PACKET * USB_PACKET;
        if (count == 0)
            return;
        if (write(terminal_, to_host_.data(), count) < 0 && errno != EAGAIN)
            fail("cannot write to the pseudo-terminal");
        to_host_.erase(0, count);
        held_since_ = Clock::now();
        has_replied_ = true;
    }

    // Runs one cycle: takes the level of the SoC's TX pin, and returns that of its RX pin.
    bool step(bool from_soc) {
        if (sampled_ || (was_high_ && !from_soc)) {
            if (sampled_++ % cycles_per_bit_ == cycles_per_bit_ / 2)
                frame_ = frame_ >> 1 | from_soc << 8;
            if (sampled_ == 9 * cycles_per_bit_) {
                if (to_host_.empty())
                    held_since_ = Clock::now();
                to_host_.push_back(frame_ >> 1);
                sampled_ = 0;
            }
        }
        was_high_ = from_soc;

        if (to_soc_.empty())
            return true;
        const unsigned frame = 1 << 9 | to_soc_.front() << 1, bit = driven_ / cycles_per_bit_;
        if (++driven_ == 10 * cycles_per_bit_) {
            to_soc_.pop_front();
            driven_ = 0;
        }
        return frame >> bit & 1;
    }

private:
    // The data bytes in a packet of an FT231X.
    static constexpr size_t USB_PACKET = 62;

    const int terminal_;
    const unsigned cycles_per_bit_;
    const Clock::duration latency_timer_;
    Clock::time_point held_since_;
    std::atomic<uint64_t> round_trips_{0};
    bool has_replied_ = false;
    std::deque<uint8_t> to_soc_;
    std::string to_host_;
    // How many cycles have passed of the current byte to the SoC, and of the one from it.
    unsigned driven_ = 0, sampled_ = 0;
    unsigned frame_ = 0;
    bool was_high_ = false;
};
