// Starting a kernel. harness.py writes the code that uses this header.
#pragma once

#include <utility>

#include "memory.h"

// Variables, since kernels often declare locals of the same names.
extern int64_t block_idx, block_num;

namespace perfmodel {

extern int64_t subBlock, subBlocks;  // this core's place among its block's of its kind
extern bool isCube;
extern uint64_t tilingKey;
extern uint8_t* systemWorkspace;
extern bool isBlock;  // whether this process is a block, and not the host

// A TPipe whose destructor has run. That matters only if the kernel makes another call, since its
// end waits for every pipe in any case.
extern Handle endedPipe;

// Runs `body` in a process of its own for each block that the model asks for.
void RunBlocks(Site site, void (*body)(void*), void* context);

// The one entry that Python launches.
struct Entry {
    Entry(Site site, void (*describe)(), void (*run)(void*));
};

inline void (*describeStruct)();

int ServeEntry();
void* ArgumentBytes(size_t position);

template <typename T>
void DescribeParameter() {
    using Value = std::remove_cv_t<std::remove_reference_t<T>>;
    bool isNumber = !std::is_class_v<Value> || std::is_same_v<Value, bfloat16_t>;
    const char* type = std::is_pointer_v<Value> ? "pointer"
                       : isNumber               ? kTypeName<Value>
                                                : "struct";
    Call(Site(), "parameter", type, sizeof(Value));
}

template <typename... Parameters>
void DescribeParameters(void (*)(Parameters...)) {
    (DescribeParameter<Parameters>(), ...);
}

template <typename Struct>
void DescribeStruct(const Struct& defaults) {
    Call(Site(), "struct", Bytes{&defaults, sizeof(Struct)});
}

template <typename Struct, typename Select>
void DescribeField(const char* name, Struct& whole, Select select) {
    if constexpr (std::is_invocable_v<Select, Struct&>) {
        auto& field = select(whole);
        using Element = std::remove_all_extents_t<std::remove_reference_t<decltype(field)>>;
        bool isNumber = !std::is_class_v<Element> || std::is_same_v<Element, bfloat16_t>;
        int64_t offset = reinterpret_cast<int64_t>(&field) - reinterpret_cast<int64_t>(&whole);
        Call(Site(), "field", name, isNumber ? kTypeName<Element> : "struct", offset,
             sizeof(field));
    }
}

template <typename... Parameters, size_t... positions>
void Invoke(void (*entry)(Parameters...), std::index_sequence<positions...>) {
    entry(*static_cast<std::remove_reference_t<Parameters>*>(ArgumentBytes(positions))...);
}

template <typename... Parameters>
void Invoke(void (*entry)(Parameters...)) {
    Invoke(entry, std::index_sequence_for<Parameters...>());
}

// Some text that has the name of the function which a pointer leads to.
template <auto kernel>
const char* NameOfConstexprKernel() {
    return __PRETTY_FUNCTION__;
}

// What `kernel<<<blocks, ...>>>(arguments)` becomes in a whole program.
template <typename Kernel>
struct Launcher {
    template <typename... Rest>
    Launcher(Site site, const char* name, Kernel kernel, int64_t blocks, Rest...)
        : site(site), name(name), kernel(kernel), blocks(blocks) {}

    template <typename... Arguments>
    void operator()(Arguments&&... arguments) {
        auto body = [&] { kernel(arguments...); };
        Call(site, "launch", name, blocks, AddressOf(arguments)...);
        RunBlocks(site, [](void* context) { (*static_cast<decltype(body)*>(context))(); }, &body);
    }

    template <typename T>
    static uint64_t AddressOf(const T& argument) {
        if constexpr (std::is_pointer_v<T>) {
            return reinterpret_cast<uint64_t>(argument);
        }
        return 0;
    }

    Site site;
    const char* name;
    Kernel kernel;
    int64_t blocks;
};

}  // namespace perfmodel
