VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TEST_FLAGS ?=
# Set it to leave the fault test out of "make test", where "make race" runs as well.
WITHOUT_FAULTS ?=
BENCH_FLAGS ?=
# A commit, whose programs the benchmark then runs beside these.
EARLIER ?=
SOAK_FLAGS ?=
DIST ?= dist
BINDIR ?= $(HOME)/.local/bin
# With no tag, it gets the chart's appVersion.
IMAGE ?= podlapse
NODE_FLAGS ?=
NODE_KUBECONFIG ?=
NODE_LOAD_IMAGE ?=
NODE_RESTART_KUBELET ?=

CONTROL_PLANE := etcd kube-apiserver kube-controller-manager kubectl
NODE := kube-scheduler kubelet containerd runc bridge host-local loopback
CLOUDS := fake-gcs-server azurite-blob

FAULTS := cmd/internal/test/faults
TEST_PACKAGES = $(if $(WITHOUT_FAULTS),$$(go list ./... | grep -v '/$(FAULTS)$$'),./...)
# The fault test is the longest, so it starts first and the others run beside it.
RACE_PACKAGES := ./$(FAULTS) ./reaper/... ./webhook/...

# Tests compile as releases do, so that they share the build cache.
export CGO_ENABLED := 0
# In a shared cache, one checkout would get another's findings, whose paths no exclusion matches.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)

# Without these tags, parts of gRPC that nothing calls nearly double the archiver's size.
GO_BUILD = go build -tags disable_grpc_modules,grpcnotrace -ldflags '-s -w -X podlapse.io/podlapse/cmd/internal/cli.version=$(VERSION)'
IMAGE_TOOL = go run ./cmd/internal/tools/image
RELEASE = $(DIST)/podlapse_$(VERSION)_$(shell go env GOOS)_$(shell go env GOARCH)

.PHONY: help build install dist image push tools test test-ui test-clouds test-node race soak bench lint manifests demo
.PHONY: node-tools cloud-tools race-cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the static binaries bin/podlapse, bin/podlapse-server and bin/podlapse-archiver
	$(GO_BUILD) -o bin/ ./cmd/podlapse ./cmd/podlapse-server ./cmd/podlapse-archiver

install: ## Put podlapse and the kubectl plugin into BINDIR, by default ~/.local/bin
	$(GO_BUILD) -o '$(BINDIR)/podlapse' ./cmd/podlapse
	ln -sf podlapse '$(BINDIR)/kubectl-podlapse'
	cp .ci/kubectl_complete-podlapse '$(BINDIR)/'
	@command -v kubectl-podlapse >/dev/null || echo 'Add $(BINDIR) to your PATH.'

dist: ## Build a release archive in dist/; GOOS and GOARCH choose the platform
	$(GO_BUILD) -o '$(RELEASE)/podlapse' ./cmd/podlapse
	cp '$(RELEASE)/podlapse' '$(RELEASE)/kubectl-podlapse'
	cp .ci/kubectl_complete-podlapse LICENSE README.md '$(RELEASE)/'
	tar -czf '$(RELEASE).tar.gz' -C '$(RELEASE)' podlapse kubectl-podlapse kubectl_complete-podlapse LICENSE README.md
	rm -r '$(RELEASE)'

image: ## Build dist/podlapse.image.tar with no Docker; IMAGE names it, and ARCH chooses the platform
	$(IMAGE_TOOL) -tag '$(IMAGE)' -version '$(VERSION)' $(if $(ARCH),-arch '$(ARCH)') -o '$(DIST)/podlapse.image.tar'

push: ## Build IMAGE for amd64 and arm64, and push it with your registry login; CHART=oci://... pushes the chart too
	@$(IMAGE_TOOL) -push -tag '$(IMAGE)' -version '$(VERSION)' -arch '$(or $(ARCH),amd64 arm64)' -chart '$(CHART)'

tools: ## Install the control plane, Helm, an S3 server, Alertmanager and the linter into .tools/bin
	@.ci/tools $(CONTROL_PLANE) helm helm3 s3-server alertmanager golangci-lint

# With these three, .ci/run prepares a suite while it waits for something else.
node-tools:
	@.ci/tools $(NODE)

cloud-tools:
	@.ci/tools $(CLOUDS)

race-cache:
	CGO_ENABLED=1 go list -race -test -export $(RACE_PACKAGES) >/dev/null

# Two packages at a time, so that their control planes do not starve each other.
test: ## Run unit, property and end-to-end tests; TEST_FLAGS go to go test, and KUBERNETES_VERSION picks the control plane
	@.ci/tools $(CONTROL_PLANE) helm helm3 s3-server alertmanager
	go test -p 2 -timeout 30m $(TEST_FLAGS) $(TEST_PACKAGES)

test-ui: ## Run the page in a headless Chromium, which must be on PATH or in CHROMIUM; SCREENSHOTS names a folder for pictures
	@.ci/tools $(CONTROL_PLANE) helm oauth2-proxy
	go test -tags ui -count=1 -timeout 15m $(TEST_FLAGS) ./cmd/internal/test/page -screenshots='$(abspath $(SCREENSHOTS))'

test-clouds: ## Run the archive against emulators of Google's and Azure's storage; needs npm
	@.ci/tools $(CONTROL_PLANE) helm $(CLOUDS)
	go test -tags clouds -timeout 30m $(TEST_FLAGS) ./cmd/internal/test/archive -run TestClouds

test-node: ## Run the image and the chart on a real node: its own, as root, or that of NODE_KUBECONFIG
	@.ci/tools kubectl helm $(if $(NODE_KUBECONFIG),,$(CONTROL_PLANE) $(NODE))
	$(if $(NODE_KUBECONFIG),,go test -tags node -count=1 ./cmd/internal/testenv/node)
	go test -tags node -count=1 -timeout 30m $(TEST_FLAGS) ./cmd/internal/test/node $(NODE_FLAGS) \
		-cluster='$(if $(NODE_KUBECONFIG),$(abspath $(NODE_KUBECONFIG)))' -load-image='$(NODE_LOAD_IMAGE)' -restart-kubelet='$(NODE_RESTART_KUBELET)'

race: ## Run the concurrent packages and the fault test under the race detector
	@.ci/tools $(CONTROL_PLANE) helm
	CGO_ENABLED=1 go test -race -timeout 30m $(RACE_PACKAGES)

soak: ## Run the fault test at length; SOAK_FLAGS go to the test
	@.ci/tools $(CONTROL_PLANE) helm
	go test -timeout 60m -count=1 -v ./$(FAULTS) -run TestFaults -soak $(SOAK_FLAGS)

bench: build ## Measure podlapse on a local control plane; BENCH_FLAGS go to the benchmark, and EARLIER names a commit to compare with
	@.ci/tools $(CONTROL_PLANE) helm s3-server alertmanager
ifneq ($(EARLIER),)
	rm -rf .tools/earlier && mkdir -p .tools/earlier
	git archive '$(EARLIER)' | tar -x -C .tools/earlier
	$(MAKE) -C .tools/earlier build
endif
	go run ./cmd/internal/tools/bench $(if $(EARLIER),-earlier .tools/earlier/bin/podlapse) $(BENCH_FLAGS)

# The linter gets an hour, since under .ci/run it has only the time that the tests leave.
lint: ## Check formatting and go.mod, then run go vet and golangci-lint
	@.ci/tools golangci-lint
	@files=$$("$$(go env GOROOT)/bin/gofmt" -l */) && \
		{ test -z "$$files" || { printf 'Not formatted; run gofmt -w on:\n%s\n' "$$files"; exit 1; }; }
	go mod tidy -diff
	go vet -tags node,clouds,ui ./...
	.tools/bin/golangci-lint run --timeout 1h ./...
	.ci/lint-new-code

manifests: ## Copy the owner table into the chart, and render install.yaml
	@.ci/tools helm
	cp reaper/owners/table.yaml manifests/chart/files/owners.yaml
	.ci/render-install > .tools/install.yaml
	mv .tools/install.yaml manifests/install.yaml

demo: ## Show podlapse at work on a local control plane; KEEP=1 leaves it running
	@.ci/tools $(CONTROL_PLANE) helm
	@go run ./cmd/internal/tools/demo $(if $(filter-out 0,$(KEEP)),--keep)
