/* The interface between weir and its plugins.
 *
 * A plugin is a shared library, libweir_NAME.so or libNAME.so, that exports
 *
 *     const WeirPlugin *weir_plugin_NAME(void);
 *
 * where NAME has _ for any - in the plugin's name. The library is never unloaded.
 *
 * Memory:  every argument, in either direction, is lent until the function that receives it returns. The receiver of a
 *          table may keep it by moving its ArrowArray. The sender releases what was not moved.
 * Threads: functions may be called from any thread, and at the same time, but never two at once on one stream.
 *          Call a WeirHost's callbacks only on the thread that was given it, before returning.
 * Errors:  return WEIR_OK, or else what host->fail returns. Let no exception or longjmp leave a function.
 * Text is UTF-8 with no closing NUL. Times are microseconds since 1970, in UTC.
 * docs/writing-plugins.md has the JSON documents.
 */
#ifndef WEIR_PLUGIN_H
#define WEIR_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The Arrow C Data Interface, under the guard that its specification asks for. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

/* weir loads a plugin with its own major version and a minor version no higher than its own. */
#define WEIR_ABI_MAJOR 1
#define WEIR_ABI_MINOR 1

typedef int32_t WeirStatus;
enum { WEIR_OK = 0, WEIR_FAILED = 1 };
enum { WEIR_DEBUG = 0, WEIR_INFO = 1, WEIR_WARNING = 2, WEIR_ERROR = 3 };
enum { WEIR_COUNTER = 0, WEIR_GAUGE = 1 };

typedef struct { const char *data; size_t len; } WeirBytes;
typedef struct { const WeirBytes *data; size_t len; } WeirTexts;

/* A named table or file. */
typedef struct {
    WeirBytes name;
    WeirBytes path;                   /* where the host read an input file */
    WeirBytes bytes;                  /* a file's content */
    const struct ArrowSchema *schema; /* a table is a struct array with one child a column; find columns by name */
    struct ArrowArray *array;         /* NULL for a file */
} WeirItem;
typedef struct { const WeirItem *data; size_t len; } WeirItems;

/* What the host offers during one call. Pass `context` to each callback. */
typedef struct {
    void *context;
    /* Says why the call is failing, and returns WEIR_FAILED. */
    WeirStatus (*fail)(void *context, WeirBytes message);
    /* Writes to the daemon's log, from stream_events, stream_advance and job_run. */
    void (*log)(void *context, int32_t level, WeirBytes message);
    /* Adds to a counter or sets a gauge, from the same functions. Labels are name, value, name, value... */
    void (*metric)(void *context, int32_t kind, WeirBytes name, WeirBytes help, WeirTexts labels, double value);
    /* Hands over a result. */
    WeirStatus (*put)(void *context, const WeirItem *item);
    /* For commands: gives the tables that a JSON request asks for to `receive`, until that fails. */
    WeirStatus (*read)(void *context, WeirBytes request, void *receiver,
                       WeirStatus (*receive)(void *receiver, const WeirItem *item));
    /* Why `put` or `read` failed. Valid until the next callback. */
    WeirBytes (*error)(void *context);
} WeirHost;

typedef struct { uint32_t major, minor; size_t size; } WeirVersion;
#define WEIR_VERSION { WEIR_ABI_MAJOR, WEIR_ABI_MINOR, sizeof(WeirPlugin) }

/* A plugin's functions. Leave NULL those of what it does not offer. `settings` is [plugins.NAME] as a JSON object. */
typedef struct {
    WeirVersion version;

    /* Puts the JSON file "manifest". Required. */
    WeirStatus (*describe)(const WeirHost *host);
    /* Checks the settings and puts the JSON file "plan", which says whether to run the stream, and which jobs. */
    WeirStatus (*plan)(const WeirHost *host, WeirBytes settings);

    /* Opens a stream with the files that the plan named. After any later failure it is only closed. */
    WeirStatus (*stream_open)(const WeirHost *host, WeirBytes settings, WeirItems inputs, void **stream);
    /* Takes paired events in event-time order. May put "findings": a table, or a file with a JSON array. A stream that
     * forgets old cases puts the table "doubts" with them. */
    WeirStatus (*stream_events)(const WeirHost *host, void *stream, const WeirItem *events);
    /* Every event at or before the watermark has been delivered. May put the same. */
    WeirStatus (*stream_advance)(const WeirHost *host, void *stream, int64_t watermark);
    /* Forgets a case, whose history and the watermark follow again. `process` is NULL if the case has none. */
    WeirStatus (*stream_reset)(const WeirHost *host, void *stream, const WeirBytes *process, WeirBytes case_id);
    /* Puts the file "state", and sets the number of its layout. */
    WeirStatus (*stream_save)(const WeirHost *host, void *stream, uint32_t *version);
    /* Carries on from a saved state. Called at most once, straight after stream_open. */
    WeirStatus (*stream_restore)(const WeirHost *host, void *stream, uint32_t version, WeirBytes state);
    /* Puts named tables that show the state. Optional. */
    WeirStatus (*stream_tables)(const WeirHost *host, void *stream);
    void (*stream_close)(void *stream);

    /* Checks a job's input files ahead of its first run. Optional. */
    WeirStatus (*job_check)(const WeirHost *host, WeirBytes settings, WeirBytes job, WeirItems inputs);
    /* Puts the job's tables and files. */
    WeirStatus (*job_run)(const WeirHost *host, WeirBytes settings, WeirBytes job, int64_t now, WeirItems inputs);

    /* Runs a command. `arguments` are its flags as --name=value, then "--", then its positional arguments. `format` is
     * table, csv, json or parquet. What it puts is written as its result. Set `exit` to 1 for findings. */
    WeirStatus (*command_run)(const WeirHost *host, WeirBytes command, WeirTexts arguments, WeirBytes format,
                              int32_t *exit);

    /* Sets `time` to that of the earliest event of a case that the stream knows of, and otherwise leaves it alone. A case
     * whose history does not reach back that far is not reset. Optional, since 1.1. */
    WeirStatus (*stream_earliest)(const WeirHost *host, void *stream, const WeirBytes *process, WeirBytes case_id,
                                  int64_t *time);
} WeirPlugin;

#ifdef __cplusplus
}
#endif

#endif
