/* Reads the rows of a TiDB table, as Lua values or as lines of text. */
#include "base/text.h"
#include "bind/handles.h"
#include "db/stored/chain.h"
#include "format/tidb/row_line.h"

#define ROWS_TYPE "brlua.rows"
#define TEXT_CHUNK (64 * BR_KIB)

static const char *const formats[] = {"jsonl", "sql", "tsv", "csv", NULL};

/* The first user value is the brlua.RowsSpec, whose strings are borrowed. The second holds the arrays. */
typedef struct {
    br_source **sources; /* NULL once closed. */
    size_t source_count;
    const char *name;
    br_range range;
    br_stream stream;
    br_slice key; /* Of the row in `record`; empty if there is none. */
    br_record record;
    br_line_layout layout;
    br_buf lines;
} row_reader;

static void release(row_reader *self) {
    br_cursor_close(self->stream.cursor);
    self->stream.cursor = NULL;
    br_buf_free(&self->stream.batch.bytes);
    br_buf_free(&self->record.text);
    br_buf_free(&self->lines);
    while (self->source_count) br_source_release(self->sources[--self->source_count]);
    self->sources = NULL;
}

static int close_rows(lua_State *L) {
    release(luaL_checkudata(L, 1, ROWS_TYPE));
    return 0;
}

/* Pushes the list `name` of the table at `index`, and gives an array as long, which the table at 3 owns. */
static void *push_list(lua_State *L, int index, const char *name, size_t item_size, size_t *count) {
    luaL_argcheck(L, lua_getfield(L, index, name) == LUA_TTABLE, 1, name);
    *count = lua_rawlen(L, -1);
    void *items = memset(lua_newuserdatauv(L, *count * item_size, 0), 0, *count * item_size);
    lua_rawseti(L, 3, (lua_Integer)lua_rawlen(L, 3) + 1);
    return items;
}

static const br_slice *slices_member(lua_State *L, int index, const char *name, size_t *count) {
    br_slice *slices = push_list(L, index, name, sizeof *slices, count);
    for (size_t i = 0; i < *count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, -1, (lua_Integer)i + 1) == LUA_TSTRING, 1, name);
        slices[i] = br_check_bytes(L, -1);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return slices;
}

static br_column check_column(lua_State *L, int index) {
    static const char *const kinds[] = {"signed", "unsigned", "float", "double",   "decimal", "text",
                                        "bytes",  "bit",      "date",  "datetime", "time",    "year",
                                        "enum",   "set",      "json",  "vector",   NULL};
    br_column column = {.name = br_text_member(L, index, "name"),
                        .id = (uint32_t)br_integer_member(L, index, "id"),
                        .kind = (br_column_kind)br_choice_member(L, index, "kind", kinds),
                        .scale = (uint8_t)br_integer_member(L, index, "scale"),
                        .is_handle = br_flag_member(L, index, "is_handle"),
                        .key_part = (uint8_t)br_integer_member(L, index, "key_part"),
                        .refusal = br_text_member(L, index, "refusal")};
    luaL_argcheck(L, column.name, 1, "a column has no name");
    column.members = slices_member(L, index, "members", &column.member_count);
    if (lua_getfield(L, index, "fallback") == LUA_TSTRING) column.fallback = br_check_bytes(L, -1);
    lua_pop(L, 1);
    return column;
}

static void check_columns(lua_State *L, br_record *record) {
    record->datums = push_list(L, 1, "columns", sizeof *record->datums, &record->count);
    br_column *columns = push_list(L, 1, "columns", sizeof *columns, &record->count);
    for (size_t i = 0; i < record->count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        columns[i] = check_column(L, lua_gettop(L));
        lua_pop(L, 1);
    }
    record->columns = columns;
}

static void retain_sources(lua_State *L, row_reader *self) {
    size_t count;
    self->sources = push_list(L, 1, "sources", sizeof(br_source *), &count);
    luaL_argcheck(L, count, 1, "no source");
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        br_source *source = br_check_handle(L, -1, BR_SOURCE_TYPE);
        luaL_argcheck(L, source->families.count == 1 && (source->stored || count == 1), 1, "no tables");
        self->sources[self->source_count++] = br_source_retain(source);
        lua_pop(L, 1);
    }
}

/* open_rows(brlua.RowsSpec) */
static int open_rows(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    row_reader *self = br_new_handle(L, ROWS_TYPE, sizeof *self);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, 2, 1);
    lua_newtable(L);
    lua_pushvalue(L, 3);
    lua_setiuservalue(L, 2, 2);
    self->name = br_text_member(L, 1, "name");
    self->range = (br_range){br_bytes_member(L, 1, "from"), br_bytes_member(L, 1, "to")};
    int format = br_choice_member(L, 1, "format", formats);
    self->layout =
        (br_line_layout){.format = (br_line_format)format, .end = br_bytes_member(L, 1, "line_end")};
    self->layout.leads = slices_member(L, 1, "leads", &self->layout.count);
    check_columns(L, &self->record);
    luaL_argcheck(L, self->name && format >= 0 && self->layout.count <= self->record.count, 1, "bad layout");
    retain_sources(L, self);
    lua_settop(L, 2);
    br_error err;
    return br_chain_cursor_open(self->sources, self->source_count, self->range, &self->stream.cursor, &err) ==
                   BR_OK
               ? 1
               : br_raise(L, &err);
}

static row_reader *check_reader(lua_State *L) {
    br_check_handle(L, 1, ROWS_TYPE);
    return lua_touserdata(L, 1);
}

/* An error closes the reader, so that the next call raises too and does not look like the end. */
static int fail(lua_State *L, row_reader *self, br_error *err) {
    if (self->key.size)
        br_error_prefix(err, "table %s, the row with key %s", self->name, br_quote(self->key).text);
    release(self);
    return br_raise(L, err);
}

static bool take_pair(lua_State *L, row_reader *self, br_pair *out) {
    br_error err;
    self->key = (br_slice){0};
    if (br_stream_fetch(&self->stream, &err) != BR_OK) fail(L, self, &err);
    if (self->stream.ended) return false;
    *out = br_batch_pair(&self->stream.batch, self->stream.at++);
    return true;
}

static bool advance(lua_State *L, row_reader *self) {
    br_error err;
    br_pair pair;
    if (!take_pair(L, self, &pair)) return false;
    self->key = pair.key;
    if (br_record_split(&self->record, pair, &err) != BR_OK) fail(L, self, &err);
    return true;
}

static int next_row(lua_State *L) {
    lua_pushboolean(L, advance(L, check_reader(L)));
    return 1;
}

/* The value of the next pair as it is stored, for a range that holds an index. Nothing at the end. */
static int next_stored_value(lua_State *L) {
    row_reader *self = check_reader(L);
    br_pair pair;
    if (!take_pair(L, self, &pair)) return 0;
    br_push_bytes(L, pair.value);
    return 1;
}

static row_reader *check_row(lua_State *L) {
    row_reader *self = check_reader(L);
    luaL_argcheck(L, self->key.size, 1, "it is at no row");
    return self;
}

/* A BIGINT UNSIGNED that no Lua integer can hold stays text. */
static void push_cell(lua_State *L, row_reader *self, size_t index, bool as_text) {
    const br_column *column = &self->record.columns[index];
    br_cell cell;
    br_error err;
    if (br_record_cell(&self->record, index, &cell, &err) != BR_OK) fail(L, self, &err);
    if (cell.is_null) {
        lua_pushnil(L);
    } else if (!as_text && (column->kind == BR_COLUMN_FLOAT || column->kind == BR_COLUMN_DOUBLE)) {
        lua_pushnumber(L, br_cell_real(column, &cell));
    } else {
        br_push_bytes(L, cell.text);
        bool is_integer = column->kind == BR_COLUMN_SIGNED || column->kind == BR_COLUMN_UNSIGNED;
        if (!as_text && is_integer && lua_stringtonumber(L, lua_tostring(L, -1)))
            lua_remove(L, lua_isinteger(L, -1) ? -2 : -1);
    }
}

/* value(column's place, whether as text) */
static int row_value(lua_State *L) {
    row_reader *self = check_row(L);
    size_t index = (size_t)luaL_checkinteger(L, 2) - 1;
    luaL_argcheck(L, index < self->record.count, 2, "no such column");
    push_cell(L, self, index, lua_toboolean(L, 3));
    return 1;
}

static int row_table(lua_State *L) {
    row_reader *self = check_row(L);
    lua_createtable(L, 0, (int)self->layout.count);
    for (size_t i = 0; i < self->layout.count; i++) {
        push_cell(L, self, i, false);
        lua_setfield(L, -2, self->record.columns[i].name);
    }
    return 1;
}

static void add_line(lua_State *L, row_reader *self, const br_line_layout *layout) {
    br_error err;
    if (br_put_row_line(&self->lines, &self->record, layout, &err) != BR_OK) fail(L, self, &err);
}

static int row_key(lua_State *L) {
    br_push_bytes(L, check_row(L)->key);
    return 1;
}

/* line(another format for the values, or nil) */
static int row_line(lua_State *L) {
    row_reader *self = check_row(L);
    br_line_layout layout = self->layout;
    layout.format = (br_line_format)luaL_checkoption(L, 2, formats[layout.format], formats);
    self->lines.size = 0;
    add_line(L, self, &layout);
    br_push_bytes(L, br_buf_slice(&self->lines));
    return 1;
}

/* next_lines(most rows): gives the text of some further rows and their number, which is 0 at the end. */
static int next_lines(lua_State *L) {
    row_reader *self = check_reader(L);
    lua_Integer most = luaL_checkinteger(L, 2), count = 0;
    for (self->lines.size = 0; count < most && self->lines.size < TEXT_CHUNK && advance(L, self); count++)
        add_line(L, self, &self->layout);
    br_push_bytes(L, br_buf_slice(&self->lines));
    lua_pushinteger(L, count);
    return 2;
}

/* The name of a column whose JSON the lines of SQL so far did not carry exactly, or nothing. */
static int inexact_column(lua_State *L) {
    const br_column *column = check_reader(L)->record.inexact;
    if (column) lua_pushstring(L, column->name);
    return column != NULL;
}

void br_bind_rows(lua_State *L) {
    static const luaL_Reg methods[] = {{"next", next_row},
                                       {"value", row_value},
                                       {"row", row_table},
                                       {"key", row_key},
                                       {"line", row_line},
                                       {"next_lines", next_lines},
                                       {"next_stored_value", next_stored_value},
                                       {"inexact_column", inexact_column},
                                       {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open_rows", open_rows}, {NULL, NULL}};
    br_define_handle(L, ROWS_TYPE, methods, close_rows);
    luaL_setfuncs(L, functions, 0);
}
