# The object stores that the storage drivers are tested against.

SERVERS += build/minio/bin/minio build/azurite/node_modules/azurite

build/minio/bin/minio:
	$(CONDA_CREATE) $(abspath build/minio) minio-server minio-client

build/node/bin/node:
	$(CONDA_CREATE) $(abspath build/node) nodejs=22

build/azurite/node_modules/azurite: | build/node/bin/node
	PATH="$(abspath build/node/bin):$$PATH" npm install --prefix build/azurite --ignore-scripts --no-audit --no-fund \
		--no-update-notifier azurite@3.35.0 @azure/storage-blob@12.27.0
