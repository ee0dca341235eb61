// The host process forks one process for each block, so that globals are a core's own, and a
// crash or an endless loop takes down nothing else. child.py is the other end.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

int64_t block_idx, block_num;

namespace perfmodel {

int64_t subBlock, subBlocks = 1;
bool isCube;
uint64_t tilingKey;
uint8_t* systemWorkspace;
bool isBlock;
Handle endedPipe;

namespace {

int control;
Site entrySite;
void (*describeEntry)();
void (*runEntry)(void*);
void** arguments;

void OnSignal(int number) {
    Abandon();
    Call(LastSite(), "crashed", number);
    AwaitEnd();
}

void OnTick(int) {
    static uint64_t seen = ~uint64_t{0};
    if (seen == Progress()) {
        Abandon();
        Call(LastSite(), "spinning");
        AwaitEnd();
    }
    seen = Progress();
}

void Catch(int number, void (*handler)(int)) {
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK | SA_RESTART;
    sigaction(number, &action, nullptr);
}

// Ends a process that has made no call between two ticks of its processor time.
void WatchForSpinning(int64_t microseconds) {
    timeval tick = {microseconds / 1000000, static_cast<suseconds_t>(microseconds % 1000000)};
    itimerval timer = {tick, tick};
    Catch(SIGVTALRM, OnTick);
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

// Before the constructors of the kernel's own globals.
__attribute__((constructor(101))) void Start() {
    static char stack[1 << 16];  // of its own, since the crash may be a stack overflow
    stack_t alternate = {};
    alternate.ss_sp = stack;
    alternate.ss_size = sizeof(stack);
    sigaltstack(&alternate, nullptr);
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (int number : crashes) {
        Catch(number, OnSignal);
    }
    const char* socket = getenv("PERFMODEL_SOCKET");
    if (!socket) {
        fputs("This program works only when perfmodel starts it.\n", stderr);
        _exit(2);
    }
    control = atoi(socket);
    Connect(control);
    ReserveWindows();
    WatchForSpinning(Ask<int64_t>(Site(), "tick"));
    atexit(Flush);
}

struct Request {
    int64_t index;  // negative when the launch is over
    int64_t count;
    int64_t subBlock, subBlocks, isCube;
    int64_t tickMicroseconds;
};

// Waits for a request, and the socket that its block is to use. Fails if the model has gone.
bool Receive(Request& request, int& socket) {
    iovec data = {&request, sizeof(request)};
    alignas(cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
    msghdr message = {};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = rights;
    message.msg_controllen = sizeof(rights);
    if (recvmsg(control, &message, MSG_WAITALL) != sizeof(request)) {
        return false;
    }
    if (cmsghdr* header = CMSG_FIRSTHDR(&message)) {
        memcpy(&socket, CMSG_DATA(header), sizeof(socket));
    }
    return true;
}

// The blocks that have not been waited for. Until then their ids cannot go to other processes.
class Children {
public:
    void Add(pid_t child) {
        ids_ = static_cast<pid_t*>(realloc(ids_, (count_ + 1) * sizeof(pid_t)));
        ids_[count_++] = child;
    }

    void ForgetEnded() {
        for (size_t i = count_; i--;) {
            if (waitpid(ids_[i], nullptr, WNOHANG)) {
                ids_[i] = ids_[--count_];
            }
        }
    }

    void End() {
        while (count_) {
            kill(ids_[--count_], SIGKILL);
            waitpid(ids_[count_], nullptr, 0);
        }
        free(ids_);
    }

private:
    pid_t* ids_ = nullptr;
    size_t count_ = 0;
};

}  // namespace

void RunBlocks(Site site, void (*body)(void*), void* context) {
    fflush(nullptr);  // or each block would print it again
    Flush();
    Children children;
    Request request;
    int socket = -1;
    bool isConnected;
    while ((isConnected = Receive(request, socket)) && request.index >= 0) {
        children.ForgetEnded();
        pid_t child = fork();
        if (child == 0) {
            close(control);
            Connect(socket);
            isBlock = true;
            block_idx = request.index;
            block_num = request.count;
            subBlock = request.subBlock;
            subBlocks = request.subBlocks;
            isCube = request.isCube;
            WatchForSpinning(request.tickMicroseconds);
            Reach(site);
            body(context);
            fflush(nullptr);
            endedPipe = 0;
            Call(LastSite(), "returned");
            Flush();
            _exit(0);
        }
        close(socket);
        if (child > 0) {
            children.Add(child);
        }
    }
    children.End();
    if (!isConnected) {
        _exit(1);
    }
}

// The compiler calls this at a division by zero, with a record that begins as a Site does.
extern "C" void __ubsan_handle_divrem_overflow(const Site* site) {
    Reach(*site);
    OnSignal(SIGFPE);
}

Entry::Entry(Site site, void (*describe)(), void (*run)(void*)) {
    entrySite = site;
    describeEntry = describe;
    runEntry = run;
}

void* ArgumentBytes(size_t position) { return arguments[position]; }

int ServeEntry() {
    Site site;
    if (Ask<bool>(site, "wants_description")) {
        describeEntry();
        if (describeStruct) {
            describeStruct();
        }
        return 0;
    }
    size_t count = Ask<size_t>(site, "argument_count");
    arguments = static_cast<void**>(malloc(count * sizeof(void*)));
    for (size_t position = 0; position < count; ++position) {
        size_t bytes = Ask<size_t>(site, "argument_size", position);
        arguments[position] = malloc(bytes);
        AskBytes(arguments[position], bytes, site, "argument", position);
        if (size_t constant = Ask<size_t>(site, "constant_size", position)) {
            HoldConstant(*static_cast<uint64_t*>(arguments[position]), constant);
        }
    }
    tilingKey = Ask<uint64_t>(site, "tiling_key");
    systemWorkspace = reinterpret_cast<uint8_t*>(Ask<uint64_t>(site, "workspace"));
    Call(site, "ready");
    RunBlocks(entrySite, runEntry, nullptr);
    return 0;
}

}  // namespace perfmodel
