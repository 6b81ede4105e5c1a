# RocksDB 11, as a second writer and reader of databases. ../tools.mk has the rules.
SERVERS += build/tools/rocks-11
