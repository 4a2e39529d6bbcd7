package check

// ID names a kind of finding. docs/findings.md explains each.
type ID string

// The findings.
const (
	CPUFallback      ID = "cpu-fallback"
	GPUDriverMissing ID = "gpu-driver-missing"
	GPUDriverError   ID = "gpu-driver-error"
	GPUMasked        ID = "gpu-masked"
	GPUKernelFailed  ID = "gpu-kernel-failed"
	GPUBusy          ID = "gpu-busy"
	GPUProbeCrashed  ID = "gpu-probe-crashed"
	GPUProbeTimeout  ID = "gpu-probe-timeout"
	PCIeDegraded     ID = "pcie-degraded"

	GPUPeersHidden     ID = "gpu-peers-hidden"
	GPUSharedWhileIdle ID = "gpu-shared-while-idle"
	GPUUneven          ID = "gpu-uneven"
	GPUIdle            ID = "gpu-idle"
	GPUExclusiveShared ID = "gpu-exclusive-shared"
	GPURemote          ID = "gpu-remote"

	CPUIdle           ID = "cpu-idle"
	CPUOverlap        ID = "cpu-overlap"
	CPUOversubscribed ID = "cpu-oversubscribed"
	CPUQuota          ID = "cpu-quota"

	WrongLauncher   ID = "wrong-launcher"
	NodeSplit       ID = "node-split"
	OPAContexts     ID = "opa-contexts"
	OPARequestLimit ID = "opa-request-limit"
	FabricDown      ID = "fabric-down"
	MemlockLow      ID = "memlock-low"
	FabricSlow      ID = "fabric-slow"
	OddNode         ID = "odd-node"
	SlowRank        ID = "slow-rank"
	Unexpected      ID = "expectation"
	DetectionError  ID = "detection-error"
)

// IDs lists every finding.
func IDs() []ID {
	return []ID{
		CPUFallback, GPUDriverMissing, GPUDriverError, GPUMasked, GPUKernelFailed, GPUBusy,
		GPUProbeCrashed, GPUProbeTimeout, PCIeDegraded,
		GPUPeersHidden, GPUSharedWhileIdle, GPUUneven, GPUIdle, GPUExclusiveShared, GPURemote,
		CPUIdle, CPUOverlap, CPUOversubscribed, CPUQuota,
		WrongLauncher, NodeSplit, OPAContexts, OPARequestLimit, FabricDown, MemlockLow, FabricSlow,
		OddNode, SlowRank, Unexpected, DetectionError,
	}
}
