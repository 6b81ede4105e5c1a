# `make test-tikv-schedules` backs the stand-in cluster up under seeded faults. `make test` runs the first few.
# `make test-tikv-cluster PD=HOST:PORT STORAGE=URL` makes a round trip through a real raw cluster, whose stores must
# reach the storage. It leaves 2,000 keys under brlua-round-trip-, so never name a cluster that holds transactions.

.PHONY: test-tikv-schedules test-tikv-cluster

test-tikv-schedules:
	@.ci/install-packages build test
	@SCHEDULES=$(or $(SCHEDULES),200) $(PARALLEL) specs SPECS=spec/tikv/schedules_spec.lua

test-tikv-cluster:
	$(if $(and $(PD),$(STORAGE)),,$(error usage: make test-tikv-cluster PD=HOST:PORT STORAGE=URL))
	@.ci/install-packages build test
	@BRLUA_SPEC_PD='$(PD)' BRLUA_SPEC_STORAGE='$(STORAGE)' $(PARALLEL) specs SPECS=spec/tikv/round_trip_spec.lua
