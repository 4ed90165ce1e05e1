VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TEST_FLAGS ?=

CONTROL_PLANE := etcd kube-apiserver kube-controller-manager kubectl

.PHONY: help build tools test lint manifests demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the static binary bin/podlapse
	CGO_ENABLED=0 go build -trimpath -o bin/podlapse \
		-ldflags '-s -w -X podlapse.io/podlapse/cmd/internal/cli.version=$(VERSION)' ./cmd/podlapse

tools: ## Install the control plane, Helm and the linter into .tools/bin
	@.ci/tools $(CONTROL_PLANE) helm golangci-lint

test: ## Run unit, property and end-to-end tests; TEST_FLAGS go to go test
	@.ci/tools $(CONTROL_PLANE) helm
	go test -timeout 20m $(TEST_FLAGS) ./...

lint: ## Check formatting and go.mod, then run go vet and golangci-lint
	@.ci/tools golangci-lint
	@files=$$("$$(go env GOROOT)/bin/gofmt" -l */) && \
		{ test -z "$$files" || { printf 'Not formatted; run gofmt -w on:\n%s\n' "$$files"; exit 1; }; }
	go mod tidy -diff
	go vet ./...
	.tools/bin/golangci-lint run ./...

manifests: ## Copy the owner table into the chart and render manifests/install.yaml
	@.ci/tools helm
	cp reaper/owners/table.yaml manifests/chart/files/owners.yaml
	.ci/render-install > .tools/install.yaml
	mv .tools/install.yaml manifests/install.yaml

demo: ## Show podlapse at work on a local control plane; KEEP=1 leaves it running
	@.ci/tools $(CONTROL_PLANE)
	@go run ./cmd/internal/demo $(if $(filter-out 0,$(KEEP)),--keep)
