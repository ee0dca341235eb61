// What the runtime's files share. They are compiled apart from the kernel, without its hooks.
#pragma once

#include "perfmodel/launch.h"

namespace perfmodel {

// Starts a conversation with the model on a socket, forgetting any earlier one.
void Connect(int socket);
void Flush();
// Forgets the messages in the making, which a signal has interrupted.
void Abandon();
// How many messages have been sent.
uint64_t Progress();
// Flushes, and waits for the model to end this process.
[[noreturn]] void AwaitEnd();

void ReserveWindows();
// Makes raw loads from the window of `address` free, and read these bytes.
void HoldConstant(uint64_t address, size_t bytes);
// Passes on the last raw store, if it has not been.
void SettleStore();

}  // namespace perfmodel
