// Etherbone on a free UDP port of loopback.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "etherbone.h"
#include "host.h"

// Serves Etherbone requests from a `Soc`, which has `read(address)` and `write(address, word)`.
template <typename Soc> class Endpoint {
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
        // Connect to the first peer that probes, so that others' packets cannot disturb its runs.
        if (request.kind == EB_PROBE && connect(socket_, peer, size))
            fail("cannot connect to the host");
        if (const eb_packet *reply = answer(soc, request))
            sendto(socket_, bytes, eb_encode(reply, bytes), 0, peer, size);
    }

private:
    // The cache of replies must hold more reads than the host has in flight.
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

    // After a timeout the host repeats a read under the same tag. Answer it from the cache, because
    // running it again would advance the SoC's clock.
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
