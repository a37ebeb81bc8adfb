// SQLite and RocksDB as sets: prints the lines of FILE that the set lacks, and adds them.
//
//   set_peers sqlite|rocksdb SET FILE
//
// Each has a gigabyte of cache, and makes its changes durable once, at the end. Neither keeps
// times, so unlike dupmill they write nothing for a key that they have.

#define _GNU_SOURCE
#include <rocksdb/c.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *line, *error;
static size_t room;
static ssize_t length;

static int next_line(void) { return (length = getline(&line, &room, stdin)) > 0; }

static void print_line(void) { fwrite(line, 1, length, stdout); }

static void stop_on_error(void) {
    if (error) fprintf(stderr, "%s\n", error), exit(1);
}

static void with_sqlite(const char *path) {
    sqlite3 *set;
    sqlite3_stmt *insert;
    sqlite3_open(path, &set);
    sqlite3_exec(set,
                 "PRAGMA cache_size = -1000000; PRAGMA locking_mode = EXCLUSIVE;"
                 "CREATE TABLE IF NOT EXISTS seen (key BLOB PRIMARY KEY) WITHOUT ROWID; BEGIN",
                 NULL, NULL, &error);
    stop_on_error();
    sqlite3_prepare_v2(set, "INSERT OR IGNORE INTO seen VALUES (?)", -1, &insert, NULL);
    while (next_line()) {
        sqlite3_bind_blob(insert, 1, line, length, SQLITE_STATIC);
        if (sqlite3_step(insert) != SQLITE_DONE) error = strdup(sqlite3_errmsg(set));
        stop_on_error();
        if (sqlite3_changes(set)) print_line();
        sqlite3_reset(insert);
    }
    sqlite3_exec(set, "COMMIT", NULL, NULL, &error);
}

static void with_rocksdb(const char *path) {
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, 1);
    // This sets up the cache, and Bloom filters for the tables and the write buffer.
    rocksdb_options_optimize_for_point_lookup(options, 1024);
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    rocksdb_t *set = rocksdb_open(options, path, &error);
    stop_on_error();
    rocksdb_readoptions_t *reading = rocksdb_readoptions_create();
    rocksdb_writeoptions_t *writing = rocksdb_writeoptions_create();
    rocksdb_writeoptions_disable_WAL(writing, 1);
    while (next_line()) {
        rocksdb_pinnableslice_t *found = rocksdb_get_pinned(set, reading, line, length, &error);
        if (found) {
            rocksdb_pinnableslice_destroy(found);
        } else {
            rocksdb_put(set, writing, line, length, "", 0, &error);
            print_line();
        }
        stop_on_error();
    }
    rocksdb_flush(set, rocksdb_flushoptions_create(), &error);
    rocksdb_close(set);
}

int main(int count, char **arguments) {
    if (count != 4 || !freopen(arguments[3], "r", stdin))
        return fputs("usage: set_peers sqlite|rocksdb SET FILE\n", stderr), 2;
    (strcmp(arguments[1], "sqlite") == 0 ? with_sqlite : with_rocksdb)(arguments[2]);
    stop_on_error();
    return fflush(stdout) != 0;
}
