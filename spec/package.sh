#!/bin/sh
# usage: package.sh WORK_DIR VERSION OUTPUT_DIR
# Makes a Debian package of the installation in WORK_DIR/debian/brlua. DEB_MAINTAINER names who offers it.
set -eu
umask 022

version=$2
output=$(realpath "$3")
cd "$1"
root=debian/brlua

strip --strip-unneeded $root/usr/bin/brlua
gzip -9n $root/usr/share/man/man1/brlua.1

# dpkg-shlibdeps insists on a source package's control file, though it needs nothing from it,
# and finds the package's root by its DEBIAN folder.
mkdir -p $root/DEBIAN
: > debian/control
libraries=$(dpkg-shlibdeps -O $root/usr/bin/brlua)
size=$(du -sk $root | cut -f 1)

cat > $root/DEBIAN/control << END
Package: brlua
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEB_MAINTAINER:-brlua <root@localhost>}
Installed-Size: $size
Depends: ${libraries#shlibs:Depends=}, ca-certificates
Section: admin
Priority: optional
Description: backups of RocksDB, TiKV and etcd, scripted in Lua
 brlua backs up a running database in the format of TiDB's BR, records the
 result inside the backup, and hands it to hooks, alerts and reports.
END
(cd $root && find usr -type f -exec md5sum {} + > DEBIAN/md5sums)
chmod -R u=rwX,go=rX $root
dpkg-deb --root-owner-group --build $root "$output"
