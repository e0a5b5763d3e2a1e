/* Plugins with faults that safe Rust cannot have. Each library uses the entry symbol that matches its file's name. */
#include <string.h>

#include "weir_plugin.h"

static WeirBytes text(const char *string) { return (WeirBytes){string, strlen(string)}; }

static WeirStatus put_file(const WeirHost *host, const char *name, const char *bytes) {
    return host->put(host->context, &(WeirItem){.name = text(name), .bytes = text(bytes)});
}

static WeirStatus describe(const WeirHost *host) {
    return put_file(host, "manifest", "{\"name\":\"faulty\",\"version\":\"1\"}");
}

static WeirStatus babble(const WeirHost *host) { return put_file(host, "manifest", "not JSON"); }

static WeirStatus plan(const WeirHost *host, WeirBytes settings) {
    if (settings.len == strlen("{}")) return put_file(host, "plan", "{}");
    return put_file(host, "plan", "{\"jobs\":[{\"name\":\"segfault\"}]}");
}

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

static int is(WeirBytes job, const char *name) { return job.len == strlen(name) && !memcmp(job.data, name, job.len); }

/* Puts a table of one text column, with the fault that the job is named after, and ignores the host's answer. */
static WeirStatus job_run(const WeirHost *host, WeirBytes settings, WeirBytes job, int64_t now, WeirItems inputs) {
    if (is(job, "segfault")) *(volatile int *)inputs.len = 1;
    if (is(job, "silent")) return WEIR_FAILED;

    static const int32_t rising[] = {0, 1, 2}, falling[] = {0, 9, 2};
    static const void *no_nulls[] = {NULL}, *buffers[3];
    static struct ArrowArray column, *columns[] = {&column};
    buffers[1] = is(job, "offsets") ? falling : rising;
    buffers[2] = is(job, "encoding") ? "a\xff" : "ab";
    column = (struct ArrowArray){.length = 2, .n_buffers = 3, .buffers = buffers, .release = release_array};
    struct ArrowArray array = {.length = is(job, "length") ? 3 : 2, .n_buffers = 1, .buffers = no_nulls,
                               .n_children = !is(job, "columns"), .children = columns, .release = release_array};

    const char *format = is(job, "type") ? "?" : is(job, "binary") ? "z" : "u";
    struct ArrowSchema field = {.format = format, .name = "word", .release = release_schema};
    struct ArrowSchema *fields[] = {&field};
    struct ArrowSchema schema = {.format = "+s", .name = "", .n_children = 1, .children = fields,
                                 .release = release_schema};
    host->put(host->context, &(WeirItem){.name = text("words"), .schema = &schema, .array = &array});
    return WEIR_OK;
}

#define PLUGIN(name, ...)                               \
    const WeirPlugin *weir_plugin_##name(void) {        \
        static const WeirPlugin plugin = {__VA_ARGS__}; \
        return &plugin;                                 \
    }

/* Its table ends where that of version 1.0 did. */
#define FIRST_VERSION {1, 0, offsetof(WeirPlugin, stream_earliest)}

PLUGIN(faulty, .version = FIRST_VERSION, .describe = describe, .plan = plan, .job_run = job_run)
PLUGIN(renamed, .version = WEIR_VERSION, .describe = describe)
PLUGIN(babbling, .version = WEIR_VERSION, .describe = babble)
PLUGIN(future, .version = {WEIR_ABI_MAJOR + 1, 0, sizeof(WeirPlugin)})
PLUGIN(newer, .version = {WEIR_ABI_MAJOR, WEIR_ABI_MINOR + 1, sizeof(WeirPlugin)})
PLUGIN(stunted, .version = {WEIR_ABI_MAJOR, WEIR_ABI_MINOR, sizeof(WeirVersion)})
PLUGIN(empty, .version = WEIR_VERSION)
