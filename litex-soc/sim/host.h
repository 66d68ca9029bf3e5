// How the simulators give up on a failed system call.
#pragma once

#include <cstdio>
#include <cstdlib>

[[noreturn]] inline void fail(const char *action) {
    std::perror(action);
    std::_Exit(1);
}
