package sim

import (
	"errors"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/gpuengine"
	"github.com/mpihw/mpihw/mpinode"
)

// meetGPUs finds out which ranks share this one's device, and its node.
func meetGPUs(comm mpinode.Comm, device *GPU) (gpuengine.Company, error) {
	company, own := gpuengine.Company{Comm: comm}, ""
	if device != nil {
		own, company.Patience = device.UUID, device.Patience
	}
	node, err := comm.SplitNode()
	if err != nil {
		return company, err
	}
	type member struct {
		Rank int
		UUID string
	}
	members, err := mpinode.AllgatherValues(node, member{comm.Rank(), own})
	for _, m := range members {
		company.Node = max(company.Node, m.Rank+1)
		if own != "" && m.UUID == own && m.Rank != comm.Rank() {
			company.Sharers = append(company.Sharers, m.Rank)
		}
	}
	company.TakesTurns = len(company.Sharers) > 0 && !device.MPS && comm.Launch().World > 1
	return company, errors.Join(err, node.Free())
}

func openGPU(m *engine.Model, device *GPU, company gpuengine.Company) (engine.Engine, error) {
	if device.CUDAOrdinal >= 0 {
		return gpuengine.OpenCUDA(m, device.CUDAOrdinal, company)
	}
	return gpuengine.OpenOpenCL(m, device.OpenCL, company)
}

// release has the engine write to the patch at least the units that must migrate.
func (s *Simulation) release() error {
	if resident, ok := s.engine.(engine.Resident); ok {
		return resident.Evict(s.domain.Region())
	}
	return s.engine.Store(false)
}

func (s *Simulation) buildHalo() error {
	width := s.model.MaxReach() + s.schedule.HaloBuffer
	if resident, ok := s.engine.(engine.Resident); ok {
		return s.domain.BuildHaloOn(resident, width, s.traits)
	}
	return s.domain.BuildHalo(width, s.traits)
}

// describeHalos says how this rank's GPU reaches its peers, if it has any.
func (s *Simulation) describeHalos() string {
	direct, peers := 0, s.domain.Patch.Peers
	for _, peer := range peers {
		if peer.Direct {
			direct++
		}
	}
	switch {
	case len(peers) == 0:
		return ""
	case direct == 0:
		return "; halos go through the host"
	case direct < len(peers):
		return "; halos go from GPU to GPU where they can"
	}
	return "; halos go from GPU to GPU"
}
