GO      ?= go
SOAK    ?= 1m
MODULES := $(patsubst %/go.mod,%,$(shell find . -name testdata -prune -o -name '.?*' -prune -o -name go.mod -print | sort))

# each runs a command in every module, and fails at the end if it failed in any.
each = @status=0; for module in $(MODULES); do echo "$$module: $(1)"; (cd $$module && $(1)) || status=1; done; exit $$status

.PHONY: test race vet lint bench bench-jetstream soak

test:
	$(call each,$(GO) test $(ARGS) ./...)

race:
	$(call each,$(GO) test -race $(ARGS) ./...)

vet:
	$(call each,$(GO) vet ./...)

# Needs golangci-lint v2.
lint:
	$(call each,$(GO) mod tidy -diff && golangci-lint run)

# The JetStream rows follow, unless ARGS picks rows or asks for something else.
bench:
	cd bench && $(GO) run . $(ARGS)
	$(if $(filter-out -rounds%,$(filter -%,$(ARGS))),,$(MAKE) bench-jetstream)

bench-jetstream:
	cd contrib/bobbinnats && $(GO) test -run '^$$' -bench . -benchtime 7x

soak:
	$(GO) test -tags bobbin_yield -run '^TestSoak$$' -timeout 0 -v ./internal/stress -soak=$(SOAK) $(ARGS)
