// Collecting the calls of a vector function. One message a call would take longer than the
// function's arithmetic, and the model needs them all before it can do anything.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "perfmodel/reg_types.h"
#include "runtime.h"

namespace perfmodel::registers {
namespace {

// registers.py has the same fields.
struct Row {
    int64_t statement, sources[3], mask, merge, address, number, variable;
    uint64_t scalar;
};

constexpr size_t kMostCalls = 1 << 19;
constexpr size_t kMostStatements = 1 << 14;

// Numbers things from 0, in the order in which they are first seen.
class Numbering {
public:
    int64_t Of(uint64_t key) {
        size_t place = key * 0x9E3779B97F4A7C15 >> 49;
        for (; entries_[place].round == round_; place = (place + 1) % kPlaces) {
            if (entries_[place].key == key) {
                return entries_[place].number;
            }
        }
        entries_[place] = {key, round_, count_};
        return count_++;
    }
    int64_t Count() const { return count_; }
    void Clear() {
        ++round_;
        count_ = 0;
    }

private:
    static constexpr size_t kPlaces = 2 * kMostStatements;
    struct {
        uint64_t key, round;
        int64_t number;
    } entries_[kPlaces];
    uint64_t round_;
    int64_t count_;
};

Numbering statements, variables;
Row* rows;
size_t calls;
FILE* descriptions;
char* text;
size_t textBytes;
int depth;
const void* outermost;
Site functionSite;
bool hasSite;
// The value before the first of this function. Each call takes two.
uint64_t lastEarlierValue;

void Open(const void* scope) {
    if (depth++ == 0) {
        rows = rows ? rows : static_cast<Row*>(malloc(kMostCalls * sizeof(Row)));
        descriptions = open_memstream(&text, &textBytes);
        statements.Clear();
        variables.Clear();
        outermost = scope;
        hasSite = false;
    }
}

void Locate(Site site) {
    if (!hasSite) {
        functionSite = site;
        hasSite = true;
    }
}

// A board's compiler inlines helpers, so one line is a statement for each way of reaching it.
uint64_t CallPath(void* innermost) {
    uint64_t path = 0;
    // A frame starts with its caller's frame and the address to return to. The stack grows down.
    for (void** frame = static_cast<void**>(innermost); frame < outermost;
         frame = static_cast<void**>(frame[0])) {
        path = (path ^ reinterpret_cast<uint64_t>(frame[1])) * 0x100000001B3;
    }
    return path;
}

int64_t NumberOf(Register value) {
    return value.value > lastEarlierValue ? value.value - lastEarlierValue : 0;
}

}  // namespace
}  // namespace perfmodel::registers

namespace perfmodel {

VectorScope::VectorScope(Site site) {
    registers::Open(this);
    registers::Locate(site);
}

VectorScope::VectorScope(decltype(nullptr)) { registers::Open(this); }

VectorScope::~VectorScope() {
    using namespace registers;
    if (--depth == 0) {
        fclose(descriptions);
        Locate(LastSite());
        Call(functionSite, "vector_function", Bytes{text, textBytes},
             Bytes{rows, calls * sizeof(Row)});
        free(text);
        lastEarlierValue += 2 * calls;
        calls = 0;
    }
}

Register Record(const RegisterStatement& statement, const RegisterOperands& operands) {
    using namespace registers;
    Site site = statement.site;
    if (!depth) {
        Refuse(site, "a register call outside __VEC_SCOPE__ and __simd_vf__ functions");
    }
    if (calls == kMostCalls || statements.Count() == kMostStatements ||
        variables.Count() == kMostStatements) {
        Refuse(site, "a vector function of this many instructions");
    }
    Reach(site);
    Locate(site);
    int64_t known = statements.Count();
    int64_t number = statements.Of(CallPath(__builtin_frame_address(0)));
    if (number == known) {
        const int* options = statement.options;
        fprintf(descriptions, "%s,%s,%s,%d,%d,%d,%d,%s%c", statement.call, statement.type,
                statement.otherType, options[0], options[1], options[2], site.line, site.file, 0);
    }
    const Register* sources = operands.sources;
    // Narrowed to 32 bits, a pointer is its address in UB, and kernels do pass them on as such.
    int32_t address = static_cast<int32_t>(reinterpret_cast<uint64_t>(operands.address));
    rows[calls++] = {number,
                     {NumberOf(sources[0]), NumberOf(sources[1]), NumberOf(sources[2])},
                     NumberOf(operands.mask),
                     NumberOf(operands.merge),
                     operands.address ? address : INT64_MIN,
                     operands.number,
                     variables.Of(reinterpret_cast<uint64_t>(operands.variable)),
                     operands.scalar};
    return {lastEarlierValue + 2 * calls - 1};
}

}  // namespace perfmodel
