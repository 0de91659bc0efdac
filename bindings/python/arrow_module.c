/* The wheel's fereg-arrow/module.so. Arrow's C++ library changes its interface with every release, so a wheel
 * cannot link the one in the user's pyarrow. This module has pyarrow read the files instead, in a process
 * that it starts for the first such file (feregress/_file_server.py). That process ends when this one does.
 *
 * Every request has a connection of its own, whose other end is sent through a channel: the server's standard
 * input or, for a column, the connection of its Parquet file. So threads and forked children need no lock.
 * A reply is a header and one block of Arrow's C structs with their buffers. Its pointers come as offsets,
 * and the block ends with a list of where they are. */
#include "io/arrow/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The installer writes this script, which names the Python of the wheel's environment. */
static const char SERVER_FROM_MODULE[] = "../../../bin/fereg-pyarrow";

enum { OPEN_PARQUET, STREAM_COLUMN, STREAM_BATCHES };

typedef struct {
    int kind, first, word_count; /* `first` is a row group or a number of threads; the words are fields */
} request;

typedef struct {
    int64_t fault; /* an errno, with a text at `root` */
    int64_t size;  /* 0 at the end of a stream */
    int64_t root, pointer_count;
} reply_header;

typedef struct {
    char *block;
    void *root;
} reply;

static bool fail(arrow_fault *fault, int number, const char *text) {
    fault->number = number;
    snprintf(fault->text, sizeof fault->text, "%s", text);
    return false;
}

static bool fail_in_transit(arrow_fault *fault) {
    return fail(fault, EPIPE, strerror(errno));
}

/* ---- Requests and replies ---- */

static bool send_all(int connection, const void *bytes, size_t size) {
    for (ssize_t sent = 0; size > 0; bytes = (const char *)bytes + sent, size -= (size_t)sent)
        if ((sent = TEMP_FAILURE_RETRY(send(connection, bytes, size, MSG_NOSIGNAL))) < 0)
            return false;
    return true;
}

static bool receive_all(int connection, void *bytes, size_t size) {
    errno = ECONNRESET;
    for (ssize_t got = 0; size > 0; bytes = (char *)bytes + got, size -= (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(recv(connection, bytes, size, MSG_WAITALL))) <= 0)
            return false;
    return true;
}

static bool send_descriptors(int channel, const int descriptors[2]) {
    const size_t size = (descriptors[1] < 0 ? 1 : 2) * sizeof(int);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(2 * sizeof(int))];
    } control = {.bytes = {0}};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control.bytes + CMSG_LEN(0), descriptors, size);
    const struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = CMSG_SPACE(size)};
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) == 1;
}

/* Gives the request's connection, or -1. `file` is -1 for a column. */
static int ask(int channel, int file, request asked, const int *words, arrow_fault *fault) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_in_transit(fault);
        return -1;
    }
    const bool is_connected = send_descriptors(channel, (int[]){ends[1], file});
    close(ends[1]);
    if (is_connected && send_all(ends[0], &asked, sizeof asked) &&
        send_all(ends[0], words, (size_t)asked.word_count * sizeof *words))
        return ends[0];
    fail_in_transit(fault);
    close(ends[0]);
    return -1;
}

static void place_pointers(char *block, reply_header header) {
    const int64_t *places = (const int64_t *)(block + header.size) - header.pointer_count;
    for (int64_t i = 0; i < header.pointer_count; i++)
        *(uintptr_t *)(block + places[i]) += (uintptr_t)block;
}

/* The block is the caller's to free, and NULL at the end of a stream. */
static bool receive(int connection, reply *got, arrow_fault *fault) {
    reply_header header;
    *got = (reply){0};
    if (!receive_all(connection, &header, sizeof header))
        return fail_in_transit(fault);
    if (header.size == 0)
        return true;
    char *block = malloc((size_t)header.size);
    if (!block)
        return fail(fault, ENOMEM, "out of memory");
    const bool is_whole = receive_all(connection, block, (size_t)header.size);
    if (is_whole && !header.fault) {
        place_pointers(block, header);
        *got = (reply){block, block + header.root};
        return true;
    }
    is_whole ? fail(fault, (int)header.fault, block + header.root) : fail_in_transit(fault);
    free(block);
    return false;
}

static void release_schema(struct ArrowSchema *schema) {
    free(schema->private_data);
    schema->release = NULL;
}

static bool receive_schema(int connection, struct ArrowSchema *schema, arrow_fault *fault) {
    reply got;
    if (!receive(connection, &got, fault) || !got.block)
        return false;
    *schema = *(struct ArrowSchema *)got.root;
    schema->release = release_schema;
    schema->private_data = got.block;
    return true;
}

/* ---- The server ---- */

/* It has a process group of its own, so that Ctrl-C stops a fit and not the server. Gives an errno. */
static int spawn_server(char *path, int channel) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int number = posix_spawn(&(pid_t){0}, path, &actions, &attributes, (char *[]){path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

/* Gives its channel, or -1. */
static int start_server(arrow_fault *fault) {
    Dl_info self;
    char path[PATH_MAX];
    dladdr(SERVER_FROM_MODULE, &self);
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
             self.dli_fname, SERVER_FROM_MODULE);
    int ends[2] = {-1, -1};
    const int number =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? spawn_server(path, ends[1]) : errno;
    close(ends[1]);
    if (number == 0)
        return ends[0];
    close(ends[0]);
    fail(fault, EPIPE, strerror(number));
    return -1;
}

/* A server that has ended is replaced. Its channel stays open, as other threads may be about to use it. */
static int ask_server(int file, request asked, const int *words, arrow_fault *fault) {
    static _Atomic int channel = -1;
    const int connection = ask(channel, file, asked, words, fault);
    if (connection >= 0)
        return connection;
    const int started = start_server(fault);
    channel = started;
    return started < 0 ? -1 : ask(started, file, asked, words, fault);
}

/* ---- Streams ---- */

typedef struct {
    int connection;
    struct ArrowSchema schema; /* until it is asked for; a column has none, as its file has it */
    arrow_fault fault;
} stream_state;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    stream_state *state = stream->private_data;
    *schema = state->schema;
    state->schema.release = NULL;
    return schema->release ? 0 : EINVAL;
}

static void release_batch(struct ArrowArray *batch) {
    free(batch->private_data);
    batch->release = NULL;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    stream_state *state = stream->private_data;
    reply got;
    if (!receive(state->connection, &got, &state->fault))
        return state->fault.number;
    *batch = got.block ? *(struct ArrowArray *)got.root : (struct ArrowArray){0};
    batch->release = got.block ? release_batch : NULL;
    batch->private_data = got.block;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    return ((stream_state *)stream->private_data)->fault.text;
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream_state *state = stream->private_data;
    ARROW_RELEASE(&state->schema);
    close(state->connection);
    free(state);
    stream->release = NULL;
}

/* Takes the connection over. */
static bool open_stream(int connection, bool has_schema, struct ArrowArrayStream *stream,
                        arrow_fault *fault) {
    if (connection < 0)
        return false;
    stream_state *state = calloc(1, sizeof *state);
    if (!state) {
        close(connection);
        return fail(fault, ENOMEM, "out of memory");
    }
    state->connection = connection;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, state};
    if (!has_schema || receive_schema(connection, &state->schema, fault))
        return true;
    release_stream(stream);
    return false;
}

static bool stream_batches(int descriptor, const int *fields, int field_count, int threads,
                           struct ArrowArrayStream *stream, arrow_fault *fault) {
    const request asked = {STREAM_BATCHES, threads, field_count};
    return open_stream(ask_server(descriptor, asked, fields, fault), true, stream, fault);
}

/* ---- Parquet ---- */

struct parquet_file {
    int connection;
    reply counts; /* the number of row groups, and then the rows of each */
};

static void close_parquet(parquet_file *file) {
    if (!file)
        return;
    close(file->connection);
    free(file->counts.block);
    free(file);
}

static bool open_parquet(int descriptor, parquet_file **opened, struct ArrowSchema *schema,
                         arrow_fault *fault) {
    parquet_file *file = calloc(1, sizeof *file);
    if (!file)
        return fail(fault, ENOMEM, "out of memory");
    file->connection = ask_server(descriptor, (request){.kind = OPEN_PARQUET}, NULL, fault);
    if (file->connection < 0 || !receive_schema(file->connection, schema, fault) ||
        !receive(file->connection, &file->counts, fault)) {
        close_parquet(file);
        return false;
    }
    *opened = file;
    return true;
}

static int group_count(const parquet_file *file) {
    return (int)*(const int64_t *)file->counts.root;
}

static int64_t group_rows(const parquet_file *file, int group) {
    return ((const int64_t *)file->counts.root)[1 + group];
}

static bool stream_column(parquet_file *file, int group, int field, struct ArrowArrayStream *stream,
                          arrow_fault *fault) {
    const request asked = {STREAM_COLUMN, group, 1};
    return open_stream(ask(file->connection, -1, asked, &field, fault), false, stream, fault);
}

__attribute__((visibility("default"))) const arrow_module ARROW_MODULE_SYMBOL = {
    open_parquet, close_parquet, group_count, group_rows, stream_column, stream_batches};
