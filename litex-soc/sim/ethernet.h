// The pins of an MII PHY behind a UDP socket on loopback. It needs no root and no tap device.
//
// This model is the whole network: it answers the SoC's ARP requests, and wraps each datagram in a
// frame. The SoC's port 1234 is the socket's own free port. As LiteEth sends its replies to that
// port number at the sender's address, the host and the SoC need two addresses.
//
// With `is_unkind`, the model also puts damaged and foreign frames on the pins, which the host
// never sent. They reach no socket.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <deque>
#include <random>
#include <vector>

#include "host.h"

class Ethernet {
public:
    struct Pins {
        bool valid;
        uint8_t nibble;
    };

    // A datagram reaches the pins `latency` ticks of the PHY's clock after it arrives at the
    // socket.
    Ethernet(uint64_t latency, bool is_unkind)
        : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0)), latency_(latency), is_unkind_(is_unkind) {
        local_.sin_family = AF_INET;
        local_.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
        socklen_t size = sizeof local_;
        auto *address = reinterpret_cast<sockaddr *>(&local_);
        if (socket_ < 0 || bind(socket_, address, size) || getsockname(socket_, address, &size))
            fail("cannot listen on loopback");
    }

    unsigned port() const { return ntohs(local_.sin_port); }
    int descriptor() const { return socket_; }
    bool active() const { return !to_soc_.empty() || !from_soc_.empty(); }
    uint64_t unkind_frames() const { return unkind_frames_; }

    // Takes one datagram from the socket, if there is one, and queues it as a frame for the SoC.
    void exchange() {
        uint8_t payload[1472];
        sockaddr_in sender;
        socklen_t size = sizeof sender;
        const ssize_t length =
            recvfrom(socket_, payload, sizeof payload, 0, reinterpret_cast<sockaddr *>(&sender), &size);
        if (length < 0 || to_soc_.size() >= MAX_QUEUED_FRAMES)
            return;
        Bytes packet = {0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, UDP, 0, 0};
        put(packet, &sender.sin_addr, 4);
        put(packet, &local_.sin_addr, 4);
        packet.resize(28);
        set16(packet, 2, 28 + length);
        set16(packet, 10, ip_checksum(packet));
        set16(packet, 20, ntohs(sender.sin_port));
        set16(packet, 22, SOC_PORT);
        set16(packet, 24, 8 + length);
        put(packet, payload, length);
        Bytes frame = frame_for(SOC_MAC, IPV4, packet);
        if (is_unkind_ && random_() % UNKIND_ODDS == 0)
            send(unkind_frame(packet), latency_);
        if (is_unkind_ && random_() % LOSS_ODDS == 0)
            frame = damaged(frame);
        send(frame, latency_);
    }

    // Runs one tick of the PHY's clock: takes the SoC's transmit pins, and gives its receive pins.
    Pins step(Pins from_soc) {
        ticks_++;
        if (from_soc.valid) {
            if (upper_)
                from_soc_.back() |= from_soc.nibble << 4;
            else
                from_soc_.push_back(from_soc.nibble);
            upper_ = !upper_;
        } else if (!from_soc_.empty()) {
            take_frame();
            from_soc_.clear();
            upper_ = false;
        }

        if (to_soc_.empty() || ticks_ < to_soc_.front().due)
            return {};
        const Bytes &frame = to_soc_.front().bytes;
        const size_t at = sent_++;
        if (at < 2 * frame.size())
            return {true, static_cast<uint8_t>(frame[at / 2] >> 4 * (at % 2) & 15)};
        if (sent_ == 2 * (frame.size() + GAP)) {
            to_soc_.pop_front();
            sent_ = 0;
        }
        return {};
    }

private:
    using Bytes = std::vector<uint8_t>;
    struct Frame {
        uint64_t due;
        Bytes bytes;
    };

    static constexpr unsigned IPV4 = 0x800, ARP = 0x806, UDP = 17, SOC_PORT = 1234;
    static constexpr size_t PREAMBLE = 8, HEADER = 14, MIN_FRAME = 60, GAP = 12, MAX_QUEUED_FRAMES = 64;
    static constexpr uint8_t SOC_MAC[] = {0x10, 0xe2, 0xd5, 0, 0, 0}, HOST_MAC[] = {2, 0, 0, 0, 0, 1};
    static constexpr uint8_t OTHER_MAC[] = {0x10, 0xe2, 0xd5, 0, 0, 9}, BROADCAST[] = {255, 255, 255, 255, 255, 255};
    // With `is_unkind`, one datagram in UNKIND_ODDS has a damaged or foreign frame before it, and
    // one in LOSS_ODDS is itself damaged.
    static constexpr unsigned UNKIND_ODDS = 2, LOSS_ODDS = 50;
    // The offsets in an IPv4 packet of its destination, and of Etherbone's write and read counts.
    static constexpr size_t DESTINATION = 16, COUNTS = 38;

    static void put(Bytes &bytes, const void *from, size_t length) {
        const auto *start = static_cast<const uint8_t *>(from);
        bytes.insert(bytes.end(), start, start + length);
    }

    static unsigned get16(const uint8_t *at) { return at[0] << 8 | at[1]; }

    static void set16(Bytes &bytes, size_t at, unsigned value) {
        bytes[at] = value >> 8;
        bytes[at + 1] = value;
    }

    static unsigned ip_checksum(const Bytes &packet) {
        unsigned sum = 0;
        for (size_t at = 0; at < 20; at += 2)
            sum += get16(&packet[at]);
        sum = (sum & 0xffff) + (sum >> 16);
        return ~(sum + (sum >> 16));
    }

    static uint32_t crc(const uint8_t *bytes, size_t length) {
        uint32_t remainder = ~0u;
        for (size_t bit = 0; bit < 8 * length; bit++)
            remainder = remainder >> 1 ^ ((remainder ^ bytes[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
        return ~remainder;
    }

    static Bytes frame_for(const uint8_t *mac, unsigned type, const Bytes &packet) {
        Bytes frame(PREAMBLE, 0x55);
        frame.back() = 0xd5;
        put(frame, mac, 6);
        put(frame, HOST_MAC, 6);
        frame.resize(PREAMBLE + HEADER);
        set16(frame, PREAMBLE + 12, type);
        put(frame, packet.data(), packet.size());
        frame.resize(std::max(frame.size(), PREAMBLE + MIN_FRAME));
        const uint32_t check = crc(&frame[PREAMBLE], frame.size() - PREAMBLE);
        for (int shift = 0; shift < 32; shift += 8)
            frame.push_back(check >> shift);
        return frame;
    }

    void send(const Bytes &frame, uint64_t delay) { to_soc_.push_back({ticks_ + delay, frame}); }

    // Flips one bit of `frame`, mostly in an Etherbone count, since a wrong count hangs Etherbone.
    Bytes damaged(Bytes frame) {
        unkind_frames_++;
        const size_t count = PREAMBLE + HEADER + COUNTS + random_() % 2;
        const size_t at = random_() % 4 ? count : random_() % frame.size();
        frame[at] ^= 1 << random_() % 8;
        return frame;
    }

    // Readdresses `packet` to the IP address that ends in `host`, and corrupts its Etherbone count,
    // so that the SoC would hang if it took the packet.
    static Bytes readdressed(Bytes packet, uint8_t host) {
        packet.resize(std::max(packet.size(), COUNTS + 2));
        packet[COUNTS] ^= 0x55;
        packet[DESTINATION + 3] = host;
        set16(packet, 10, 0);
        set16(packet, 10, ip_checksum(packet));
        return packet;
    }

    // A damaged or foreign frame, based on `packet`, that the SoC must ignore.
    Bytes unkind_frame(const Bytes &packet) {
        Bytes frame = frame_for(SOC_MAC, IPV4, packet);
        const unsigned kind = random_() % 6;
        if (kind == 0)
            return damaged(frame);
        unkind_frames_++;
        switch (kind) {
        case 1:  // Cut short, as by a collision.
            frame.resize(1 + random_() % (frame.size() - 1));
            return frame;
        case 2:  // For another board, through a switch that floods.
            return frame_for(OTHER_MAC, IPV4, readdressed(packet, 9));
        case 3:  // For a board that has the same MAC address.
            return frame_for(SOC_MAC, IPV4, readdressed(packet, 9));
        case 4:
            return frame_for(BROADCAST, IPV4, readdressed(packet, 255));
        default:  // An ARP request from one third party to another.
            return frame_for(BROADCAST, ARP, {0, 1, 8, 0, 6, 4, 0, 1, 2, 0, 0, 0, 0, 8, 127, 0, 0, 8,
                                              0, 0, 0, 0, 0, 0, 127, 0, 0, 9});
        }
    }

    void take_frame() {
        constexpr uint32_t RESIDUE = 0x2144df1c;
        if (from_soc_.size() < PREAMBLE + MIN_FRAME ||
            crc(&from_soc_[PREAMBLE], from_soc_.size() - PREAMBLE) != RESIDUE)
            return;
        const uint8_t *packet = &from_soc_[PREAMBLE + HEADER];
        const unsigned type = get16(packet - 2);
        if (type == ARP && get16(packet + 6) == 1) {
            Bytes reply(packet, packet + 8);
            set16(reply, 6, 2);
            put(reply, HOST_MAC, 6);
            put(reply, packet + 24, 4);
            put(reply, packet + 8, 10);
            send(frame_for(SOC_MAC, ARP, reply), 0);
        } else if (type == IPV4 && packet[9] == UDP && packet[16] == 127) {
            const size_t length = get16(packet + 24), room = from_soc_.size() - PREAMBLE - HEADER - 20;
            sockaddr_in host = local_;
            std::memcpy(&host.sin_addr, packet + 16, 4);
            if (get16(packet + 22) != SOC_PORT)
                host.sin_port = htons(get16(packet + 22));
            if (length >= 8 && length <= room)
                sendto(socket_, packet + 28, length - 8, 0, reinterpret_cast<sockaddr *>(&host), sizeof host);
        }
    }

    const int socket_;
    const uint64_t latency_;
    const bool is_unkind_;
    std::mt19937 random_;
    std::atomic<uint64_t> unkind_frames_{0};
    sockaddr_in local_{};
    uint64_t ticks_ = 0;
    std::deque<Frame> to_soc_;
    // How many nibbles of the first frame in `to_soc_` have been sent.
    size_t sent_ = 0;
    Bytes from_soc_;
    bool upper_ = false;
};
