# Kvrocks, a real application on RocksDB.
SERVERS += build/kvrocks/bin/kvrocks

build/kvrocks/bin/kvrocks:
	$(CONDA_CREATE) $(abspath build/kvrocks) kvrocks=2.14
