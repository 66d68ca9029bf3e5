// Process helpers that the simulators share.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

[[noreturn]] inline void fail(const char *action) {
    std::perror(action);
    std::_Exit(1);
}

// Ends the process when stdin closes.
inline void exit_with_host() {
    char byte;
    for (ssize_t got; (got = ::read(STDIN_FILENO, &byte, 1)) != 0;)
        if (got < 0 && errno != EINTR)
            break;
    std::_Exit(0);
}
