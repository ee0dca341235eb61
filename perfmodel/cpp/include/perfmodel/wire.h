// How a call reaches the model. replay.py is the other end, and describes the words on the wire.
//
//     Call(site, "add", dst, src0, src1, count)        asc.add(dst, src0, src1, count)
//     Call(site, {queue, "enque"}, tensor)             queue.enque(tensor)
//     Keep(site, {queue, "deque"}, Type<T>())          the same, and a handle to what it returns
//     Ask<T>(site, {pipe, "fetch_event_id"}, event)    the same, and waits for the number
//
// A name is that of an adapter (adapters.py), or else of a function of `asc`.
#pragma once

#include "numbers.h"

// The last parameter of every call: the line that makes it.
#define PERFMODEL_SITE ::perfmodel::Site site = ::perfmodel::Site()

namespace perfmodel {

class Site {
    // Comes first, so that a braced list of a kernel's numbers can never be taken for a Site.
    struct Private {};

public:
    explicit constexpr Site(Private = Private(), const char* file = __builtin_FILE(),
                            int line = __builtin_LINE())
        : file(file), line(line) {}
    const char* file;
    int line;
};

// An object of the model, such as a queue or a tensor. Both ends count them from 1.
using Handle = uint32_t;

// A function, or a method of an object.
struct Callee {
    Callee(const char* name) : name(name) {}
    Callee(Handle object, const char* name) : name(name), object(object), isMethod(true) {}
    const char* name;
    Handle object = 0;
    bool isMethod = false;
};

// One call in the making. Tags say what its operands are, and must be string constants: they are
// sent only the first time. Words are the operands' values.
class Message {
public:
    Message();
    void Tag(const char* tag);
    void Word(uint64_t word);
    void Operand(const char* kind, const char* type, uint64_t word);
    void Data(const void* data, size_t bytes);
    void Send(Site site, const Callee& callee);
    Handle Keep(Site site, const Callee& callee);
    void Ask(Site site, const Callee& callee, const char* type, void* answer, size_t bytes);

private:
    void Post(Site site, const Callee& callee, const char* reply);
    // A raw load may interrupt a message with one of its own, so they nest.
    size_t firstTag_, firstWord_;
};

// Each kind of operand has a Put. Those of later headers are found through the Message.
template <typename T>
std::enable_if_t<std::is_integral_v<T>> Put(Message& message, T value) {
    bool isWide = std::is_unsigned_v<T> && sizeof(T) == 8;
    message.Operand("integer", isWide ? "uint64" : "int64", value);
}

inline void Put(Message& message, bool value) { message.Operand("integer", "bool", value); }

// Other numbers go as their bits, since kernels build bit masks out of NaNs.
template <typename T>
std::enable_if_t<!std::is_integral_v<T> && kIsNumber<T>> Put(Message& message, T value) {
    uint64_t word = 0;
    __builtin_memcpy(&word, &value, sizeof(T));
    message.Operand("bits", kTypeName<T>, word);
}

inline void Put(Message& message, bfloat16_t value) {
    message.Operand("bits", kTypeName<bfloat16_t>, value.bits);
}

template <typename Tag>
void Put(Message& message, Opaque<Tag> value) {
    message.Operand("bits", kTypeName<Opaque<Tag>>, value.bits);
}

inline void Put(Message& message, decltype(nullptr)) { message.Tag("none"); }

// A string constant.
inline void Put(Message& message, const char* text) {
    message.Tag("text");
    message.Tag(text);
}

struct Bytes {
    const void* data;
    size_t size;
};

inline void Put(Message& message, Bytes bytes) {
    message.Tag("bytes");
    message.Data(bytes.data, bytes.size);
}

struct Object {
    Handle handle;
};

inline void Put(Message& message, Object object) { message.Operand("object", "", object.handle); }

template <typename T>
struct Type {};

template <typename T>
void Put(Message& message, Type<T>) {
    message.Tag("type");
    message.Tag(kTypeName<T>);
}

template <typename T>
struct List {
    const T* items;
    size_t count;
};
template <typename T>
List(const T*, size_t) -> List<T>;

template <typename T>
void Put(Message& message, List<T> list) {
    message.Tag("list");
    for (size_t i = 0; i < list.count; ++i) {
        Put(message, list.items[i]);
    }
    message.Tag("end");
}

// A keyword argument. It is left out unless `isGiven`.
template <typename T>
struct Named {
    const char* name;
    T value;
    bool isGiven = true;
};
template <typename T>
Named(const char*, T) -> Named<T>;
template <typename T>
Named(const char*, T, bool) -> Named<T>;

template <typename T>
void Put(Message& message, const Named<T>& named) {
    if (named.isGiven) {
        message.Tag("named");
        message.Tag(named.name);
        Put(message, named.value);
    }
}

// An instance of the class `name` of `asc`.
template <typename... Fields>
void PutRecord(Message& message, const char* name, const Fields&... fields) {
    message.Tag("record");
    message.Tag(name);
    (Put(message, fields), ...);
    message.Tag("end");
}

// Sends an enumeration as the member of `asc`'s that has the same number.
#define PERFMODEL_ENUM(Enumeration, name)                           \
    inline void Put(Message& message, Enumeration value) {          \
        message.Operand("enum", name, static_cast<int64_t>(value)); \
    }

template <typename... Operands>
void Call(Site site, const Callee& callee, const Operands&... operands) {
    Message message;
    (Put(message, operands), ...);
    message.Send(site, callee);
}

template <typename... Operands>
Handle Keep(Site site, const Callee& callee, const Operands&... operands) {
    Message message;
    (Put(message, operands), ...);
    return message.Keep(site, callee);
}

template <typename T, typename... Operands>
T Ask(Site site, const Callee& callee, const Operands&... operands) {
    Message message;
    (Put(message, operands), ...);
    std::remove_const_t<T> answer;
    message.Ask(site, callee, kTypeName<T>, &answer, sizeof(T));
    return answer;
}

// Waits for as many numbers as fill an array.
template <typename T, size_t count, typename... Operands>
void AskSeveral(T (&answer)[count], Site site, const Callee& callee, const Operands&... operands) {
    Message message;
    (Put(message, operands), ...);
    message.Ask(site, callee, kTypeName<T>, answer, sizeof(answer));
}

// Waits for exactly `size` bytes.
template <typename... Operands>
void AskBytes(void* answer, size_t size, Site site, const Callee& callee,
              const Operands&... operands) {
    Message message;
    (Put(message, operands), ...);
    message.Ask(site, callee, "bytes", answer, size);
}

// Ends the launch with an error that names `what`.
[[noreturn]] void Refuse(Site site, const char* what);

// Formats some text as printf does, for the model to print.
void Print(Site site, const char* format, ...);

// Says where the program is, for the raw accesses and the crashes that follow.
void Reach(Site site);
Site LastSite();

}  // namespace perfmodel
