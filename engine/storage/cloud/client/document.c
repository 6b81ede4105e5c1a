#include "storage/cloud/client/document.h"

#include <errno.h>
#include <expat.h>
#include <json-c/json.h>

/* Deeper than any reply of a service. */
enum { PATH_LIMIT = 256 };
enum { JSON_TRIES = 3 };

typedef struct {
    br_document *document;
    br_buf path, text; /* The path starts with "/" and the root. */
} parser;

static void enter(parser *self, const char *name) {
    br_buf_put(&self->path, '/');
    br_buf_append(&self->path, br_slice_of(name));
}

static void add_field(parser *self, br_slice text) {
    br_document *document = self->document;
    if (self->path.failed || self->path.size > PATH_LIMIT) return;
    const char *path = br_arena_text(&document->strings, br_buf_slice(&self->path));
    const char *below_root = *path ? strchr(path + 1, '/') : NULL;
    if (!below_root)
        document->root = path + (*path != '\0');
    else if (!BR_PUSH(&document->fields,
                      (br_named_value){below_root + 1, br_arena_text(&document->strings, text)}))
        document->strings.failed = true;
}

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    parser *self = context;
    enter(self, name);
    self->text.size = 0;
}

static void on_text(void *context, const char *text, int size) {
    br_buf_append(&((parser *)context)->text, (br_slice){(const uint8_t *)text, (size_t)size});
}

static void on_end(void *context, const char *name) {
    parser *self = context;
    add_field(self, br_buf_slice(&self->text));
    if (!self->path.failed) self->path.size -= strlen(name) + 1;
    self->text.size = 0;
}

static bool parse_xml(parser *self, br_slice text) {
    XML_Parser xml = XML_ParserCreate(NULL);
    if (!xml) return self->document->strings.failed = true;
    XML_SetUserData(xml, self);
    XML_SetElementHandler(xml, on_start, on_end);
    XML_SetCharacterDataHandler(xml, on_text);
    bool parsed = XML_Parse(xml, (const char *)text.data, (int)text.size, true) == XML_STATUS_OK;
    if (XML_GetErrorCode(xml) == XML_ERROR_NO_MEMORY) self->document->strings.failed = true;
    XML_ParserFree(xml);
    return parsed;
}

/* json-c limits the depth. */
static void flatten(parser *self, json_object *value) {
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            flatten(self, json_object_array_get_idx(value, i));
    } else if (json_object_is_type(value, json_type_object)) {
        json_object_iter member;
        size_t size = self->path.size;
        json_object_object_foreachC(value, member) {
            enter(self, member.key);
            flatten(self, member.val);
            self->path.size = size;
        }
        add_field(self, br_slice_of(""));
    } else if (value) {
        const char *text = json_object_get_string(value);
        add_field(self, br_slice_of(text ? text : ""));
    }
}

static bool parse_json_once(parser *self, br_slice text) {
    json_tokener *tokener = json_tokener_new();
    if (!tokener) return self->document->strings.failed = true;
    json_object *value = json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.size);
    enter(self, BR_JSON_ROOT);
    flatten(self, value);
    bool parsed = value != NULL;
    json_object_put(value);
    json_tokener_free(tokener);
    return parsed;
}

/* Tries again when errno says that memory ran out: json-c then silently leaves out members, maybe a listing's
 * next page. An allocation that succeeds may set errno as well, so one ENOMEM proves nothing. */
static bool parse_json(parser *self, br_slice text) {
    for (int try = 0; try < JSON_TRIES; try++) {
        br_document_free(self->document);
        self->path.size = 0;
        errno = 0;
        bool parsed = parse_json_once(self, text);
        if (errno != ENOMEM) return parsed;
    }
    return self->document->strings.failed = true;
}

br_status br_document_parse(br_document *document, br_slice text, br_error *err) {
    br_document_free(document);
    /* S3 sends spaces while it works, and Azure a byte-order mark. */
    while (text.size && strchr(" \t\r\n\xef\xbb\xbf", text.data[0]))
        text = (br_slice){text.data + 1, text.size - 1};
    if (text.size == 0) return BR_OK;
    parser self = {.document = document};
    bool parsed = text.data[0] == '{' ? parse_json(&self, text) : parse_xml(&self, text);
    bool failed = self.path.failed || self.text.failed || document->strings.failed;
    br_buf_free(&self.path);
    br_buf_free(&self.text);
    if (!parsed || failed) br_document_free(document);
    return failed ? br_fail_memory(err) : BR_OK;
}

const char *br_document_get(const br_document *document, const char *path) {
    for (size_t i = 0; i < document->fields.count; i++) {
        br_named_value field = document->fields.items[i];
        if (strcmp(field.name, path) == 0) return *field.value ? field.value : NULL;
    }
    return NULL;
}

bool br_document_is(const br_document *document, const char *root) {
    return document->root && strcmp(document->root, root) == 0;
}

void br_document_free(br_document *document) {
    free(document->fields.items);
    br_arena_free(&document->strings);
    *document = (br_document){0};
}

void br_xml_append_element(br_buf *out, const char *name, const char *text) {
    br_buf_put(out, '<');
    br_buf_append(out, br_slice_of(name));
    br_buf_put(out, '>');
    for (; *text; text++) {
        const char *entity = *text == '&'    ? "&amp;"
                             : *text == '<'  ? "&lt;"
                             : *text == '>'  ? "&gt;"
                             : *text == '\r' ? "&#13;"
                                             : NULL;
        br_buf_append(out, entity ? br_slice_of(entity) : (br_slice){(const uint8_t *)text, 1});
    }
    br_buf_append(out, br_slice_of("</"));
    br_buf_append(out, br_slice_of(name));
    br_buf_put(out, '>');
}
