# The long run of the random histories of a repository. SEEDS=1-200 by default.

.PHONY: test-histories

test-histories:
	@SEEDS=$(or $(SEEDS),1-200) $(MAKE) --no-print-directory specs SPECS=spec/repository/random_spec.lua
