# etcd and etcdctl.
SERVERS += build/etcd/bin/etcd

build/etcd/bin/etcd:
	$(CONDA_CREATE) $(abspath build/etcd) etcd=3.4
