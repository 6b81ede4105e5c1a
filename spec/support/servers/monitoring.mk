# Alertmanager, Pushgateway and promtool from Debian, unpacked so that no service starts, and ntfy.
SERVERS += build/monitoring/usr/bin/promtool build/ntfy/bin/ntfy

build/monitoring/usr/bin/promtool:
	@rm -rf build/monitoring && mkdir -p build/monitoring
	cd build/monitoring && apt-get download prometheus-alertmanager prometheus-pushgateway prometheus && \
		for package in *.deb; do dpkg-deb --extract "$$package" . && rm "$$package" || exit; done
	@# Debian's Alertmanager has the path of its templates built in. This makes it relative, at the same length.
	LC_ALL=C sed -i 's,/usr/share/prometheus/alertmanager,usr//share/prometheus/alertmanager,g' $(@D)/prometheus-alertmanager
	@touch $@

build/ntfy/bin/ntfy:
	$(CONDA_CREATE) $(abspath build/ntfy) ntfy
