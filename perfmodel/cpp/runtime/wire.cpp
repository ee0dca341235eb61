// Writing messages to the socket. Most calls need no answer, so they are sent in batches.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime.h"

namespace perfmodel {
namespace {

constexpr size_t kBatchWords = 8192;
constexpr uint64_t kDefinition = 0;

// A growing array. The standard containers would triple the time that this takes to compile.
struct Words {
    uint64_t* data;
    size_t size, capacity;

    uint64_t* Extend(size_t count) {
        if (size + count > capacity) {
            capacity = 2 * (size + count);
            data = static_cast<uint64_t*>(realloc(data, capacity * sizeof(uint64_t)));
        }
        size += count;
        return data + size - count;
    }
    void Add(uint64_t word) { *Extend(1) = word; }
    void Add(const char* text) { Add(reinterpret_cast<uint64_t>(text)); }
    void Add(const uint64_t* words, size_t count) { memcpy(Extend(count), words, count * 8); }
    void AddBytes(const void* bytes, size_t count) {
        Add(count);
        memcpy(Extend((count + 7) / 8), bytes, count);
    }
};

// All of a call but its operands' values. Strings are told apart by their addresses.
struct Form {
    Form* next;
    uint64_t number;
    size_t length;
    uint64_t* key;
};

constexpr size_t kBuckets = 1024;
Form* buckets[kBuckets];
Words tags, words, batch;
int channel = -1;
uint64_t forms, messages;
Handle handles;
Site lastSite;

const char* Text(uint64_t tag) { return reinterpret_cast<const char*>(tag); }

// `key` is the tags, and then the line and the object as numbers.
void Define(const uint64_t* key, size_t length) {
    batch.Add(kDefinition);
    batch.Add(key + length - 2, 2);
    batch.Add(length - 2);
    for (size_t i = 0; i < length - 2; ++i) {
        batch.AddBytes(Text(key[i]), strlen(Text(key[i])));
    }
}

uint64_t NumberOf(const uint64_t* key, size_t length) {
    uint64_t hash = 0;
    for (size_t i = 0; i < length; ++i) {
        hash = hash * 31 + key[i];
    }
    Form*& first = buckets[hash % (kBuckets - 3)];
    for (Form* form = first; form; form = form->next) {
        if (form->length == length && !memcmp(form->key, key, length * 8)) {
            return form->number;
        }
    }
    Words copy = {};
    copy.Add(key, length);
    Form* form = static_cast<Form*>(malloc(sizeof(Form)));
    *form = {first, ++forms, length, copy.data};
    first = form;
    Define(key, length);
    return form->number;
}

// Moves all of some bytes. A closed socket means that the model has no more use for us.
template <typename Move>
void Transfer(Move move, void* data, size_t bytes) {
    for (char* at = static_cast<char*>(data); bytes;) {
        ssize_t moved = move(channel, at, bytes);
        if (moved > 0) {
            at += moved;
            bytes -= moved;
        } else if (moved == 0 || errno != EINTR) {
            _exit(1);
        }
    }
}

}  // namespace

void Connect(int socket) {
    channel = socket;
    memset(buckets, 0, sizeof(buckets));
    forms = handles = batch.size = 0;
}

void Flush() {
    Transfer(write, batch.data, batch.size * sizeof(uint64_t));
    batch.size = 0;
}

void Abandon() { tags.size = words.size = 0; }

uint64_t Progress() { return messages; }

void AwaitEnd() {
    Flush();
    for (char byte;;) {
        Transfer(read, &byte, 1);
    }
}

void Reach(Site site) {
    SettleStore();
    lastSite = site;
}

Site LastSite() { return lastSite; }

void Refuse(Site site, const char* what) {
    Call(site, "refuse", what);
    AwaitEnd();
}

Message::Message() {
    SettleStore();
    if (Handle pipe = endedPipe) {
        endedPipe = 0;
        Call(lastSite, {pipe, "destroy"});
    }
    firstTag_ = tags.size;
    firstWord_ = words.size;
}

void Message::Tag(const char* tag) { tags.Add(tag); }

void Message::Word(uint64_t word) { words.Add(word); }

void Message::Operand(const char* kind, const char* type, uint64_t word) {
    tags.Add(kind);
    tags.Add(type);
    words.Add(word);
}

void Message::Data(const void* data, size_t bytes) { words.AddBytes(data, bytes); }

void Message::Post(Site site, const Callee& callee, const char* reply) {
    lastSite = site;
    ++messages;
    tags.Add(site.file);
    tags.Add(callee.name);
    tags.Add(reply);
    tags.Add(site.line);
    tags.Add(callee.isMethod ? callee.object : ~uint64_t{0});
    batch.Add(NumberOf(tags.data + firstTag_, tags.size - firstTag_));
    batch.Add(words.data + firstWord_, words.size - firstWord_);
    tags.size = firstTag_;
    words.size = firstWord_;
    if (batch.size >= kBatchWords) {
        Flush();
    }
}

void Message::Send(Site site, const Callee& callee) { Post(site, callee, ""); }

Handle Message::Keep(Site site, const Callee& callee) {
    Post(site, callee, "keep");
    return ++handles;
}

void Message::Ask(Site site, const Callee& callee, const char* type, void* answer, size_t bytes) {
    Post(site, callee, type);
    Flush();
    Transfer(read, answer, bytes);
}

}  // namespace perfmodel
