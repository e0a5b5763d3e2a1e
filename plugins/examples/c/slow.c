/* An example plugin in C: a stream that reports executions of over a minute.
 *
 *     cc -shared -fPIC -I plugins/sdk/include plugins/examples/c/slow.c -o libweir_slow.so
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "weir_plugin.h"

#define LIMIT_MICROS INT64_C(60000000)

static WeirBytes text(const char *string) { return (WeirBytes){string, strlen(string)}; }

static WeirStatus put_file(const WeirHost *host, const char *name, WeirBytes bytes) {
    return host->put(host->context, &(WeirItem){.name = text(name), .bytes = bytes});
}

static WeirStatus describe(const WeirHost *host) {
    const char *manifest = "{\"name\":\"slow\",\"version\":\"1.0.0\",\"about\":\"Reports executions of over a minute\"}";
    return put_file(host, "manifest", text(manifest));
}

static WeirStatus plan(const WeirHost *host, WeirBytes settings) {
    if (settings.len > strlen("{}")) return host->fail(host->context, text("there are no settings"));
    return put_file(host, "plan", text("{\"stream\":{}}"));
}

/* One value of an Arrow column. */
typedef struct {
    const struct ArrowArray *array;
    int64_t index;
} Cell;

static Cell cell(const WeirItem *table, const char *column, int64_t row) {
    for (int64_t i = 0; i < table->schema->n_children; i++) {
        const struct ArrowArray *array = table->array->children[i];
        if (strcmp(table->schema->children[i]->name, column) == 0)
            return (Cell){array, table->array->offset + array->offset + row};
    }
    return (Cell){NULL, 0};
}

static int is_null(Cell cell) {
    if (!cell.array) return 1;
    const uint8_t *valid = cell.array->buffers[0];
    return valid && !(valid[cell.index / 8] >> cell.index % 8 & 1);
}

static int64_t micros(Cell cell) { return ((const int64_t *)cell.array->buffers[1])[cell.index]; }

/* Writes a text cell as the inside of a JSON string. */
static void write_text(FILE *json, Cell cell) {
    if (is_null(cell)) return;
    const int32_t *offsets = cell.array->buffers[1];
    const unsigned char *bytes = cell.array->buffers[2];
    for (int32_t i = offsets[cell.index]; i < offsets[cell.index + 1]; i++)
        fprintf(json, bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\' ? "\\u%04x" : "%c", bytes[i]);
}

static void write_field(FILE *json, const char *name, Cell cell) {
    fprintf(json, ",\"%s\":\"", name);
    write_text(json, cell);
    fputc('"', json);
}

static void write_finding(FILE *json, const WeirItem *events, int64_t row, int64_t start, int64_t end) {
    Cell process = cell(events, "process", row), id = cell(events, "case", row), step = cell(events, "activity", row);
    char time[32];
    strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){end / 1000000}, &(struct tm){0}));

    /* The id is the same on every replay, so the host knows a finding that it has seen. */
    fprintf(json, "{\"id\":\"slow/%" PRId64 "/%" PRId64, start, end);
    const Cell parts[] = {process, id, step};
    for (int i = 0; i < 3; i++) {
        fputc('/', json);
        write_text(json, parts[i]);
    }
    fprintf(json, "\",\"time\":\"%s\",\"rule\":\"slow\",\"kind\":\"check\",\"severity\":\"warning\"", time);
    if (!is_null(process)) write_field(json, "process", process);
    write_field(json, "case", id);
    write_field(json, "step", step);
    fprintf(json, ",\"status\":\"open\",\"message\":\"took %" PRId64 " s\"}", (end - start) / 1000000);
}

static WeirStatus stream_events(const WeirHost *host, void *stream, const WeirItem *events) {
    char *findings;
    size_t length, count = 0;
    FILE *json = open_memstream(&findings, &length);
    if (!json) return host->fail(host->context, text("out of memory"));

    fputc('[', json);
    for (int64_t row = 0; row < events->array->length; row++) {
        Cell start = cell(events, "start", row), end = cell(events, "time", row);
        if (is_null(start) || micros(end) - micros(start) <= LIMIT_MICROS) continue;
        if (count++) fputc(',', json);
        write_finding(json, events, row, micros(start), micros(end));
    }
    fputc(']', json);
    fclose(json);

    host->metric(host->context, WEIR_COUNTER, text("events_total"), text("Events looked at."), (WeirTexts){0},
                 (double)events->array->length);
    WeirStatus status = put_file(host, "findings", (WeirBytes){findings, length});
    free(findings);
    return status;
}

/* An end carries its start, so this stream has nothing to remember. */
static WeirStatus stream_open(const WeirHost *host, WeirBytes settings, WeirItems in, void **stream) { return WEIR_OK; }
static WeirStatus stream_advance(const WeirHost *host, void *stream, int64_t watermark) { return WEIR_OK; }
static WeirStatus stream_reset(const WeirHost *host, void *stream, const WeirBytes *p, WeirBytes c) { return WEIR_OK; }
static WeirStatus stream_restore(const WeirHost *host, void *stream, uint32_t v, WeirBytes state) { return WEIR_OK; }

static WeirStatus stream_save(const WeirHost *host, void *stream, uint32_t *version) {
    *version = 1;
    return put_file(host, "state", text(""));
}

const WeirPlugin *weir_plugin_slow(void) {
    static const WeirPlugin plugin = {
        .version = WEIR_VERSION,
        .describe = describe,
        .plan = plan,
        .stream_open = stream_open,
        .stream_events = stream_events,
        .stream_advance = stream_advance,
        .stream_reset = stream_reset,
        .stream_save = stream_save,
        .stream_restore = stream_restore,
    };
    return &plugin;
}
